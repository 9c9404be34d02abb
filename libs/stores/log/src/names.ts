/** No agent's id has a `~`. The first partition goes by the agent's own id, as it did before there were others. */
export const keyOf = (agent: string, partition: number): string =>
  partition === 0 ? agent : `${agent}~${partition}`;

export const agentIn = (key: string): string => key.split('~')[0] ?? '';

/** Takes a key, or a stream's name. */
export const partitionIn = (key: string): number => Number(key.split('~')[1] ?? 0);

/**
 * Every stream and subject of one partition, and the subjects that its agent's partitions share. Only agent ids, task
 * ids and digests go into them, never a client's text.
 */
export function namesOf(key: string) {
  const [root, shared] = [`tm.${key}`, `tm.${agentIn(key)}`];
  return {
    logStream: `TM_LOG_${key}`,
    workStream: `TM_WORK_${key}`,
    wakeStream: `TM_WAKE_${key}`,
    blobStream: `TM_BLOBS_${key}`,
    indexStream: `TM_INDEX_${key}`,
    workConsumer: 'workers',
    /** `.<task>`: its commits. */
    log: `${root}.log`,
    /** `.<task>`: its commits, republished once stored. */
    live: `${shared}.live`,
    /** `.<task>.<wake>`: a task in format 1 that needs a worker. */
    work: `${root}.work`,
    /** `.<lane>.<task>.<wake>`: the same in format 2, where no released worker looks. */
    wake: `${root}.wake`,
    /** `.<task>.<hash>.<piece>`: a commit too large for one message. */
    blob: `${root}.blob`,
    /** Small records beside the log, one to a subject. */
    index: `${root}.index`,
    /** `.<worker>`: requests to one worker. */
    worker: `${shared}.worker`,
    /** Every worker of the agent answers. */
    roll: `${shared}.roll`,
    /** `.<id>`: answers from workers. A team's account reaches no inbox outside it. */
    reply: `${shared}.reply`,
    /** A projector that is held up answers with the reason. */
    trouble: `${root}.trouble`,
    /** Tells a projector that a reader is waiting for it. */
    awaited: `${root}.awaited`,
    /** An edge answers a worker's question about an archived task. */
    archived: `${shared}.archived`,
    /** Edges that have a watcher for the task answer. */
    watched: `${shared}.watched`,
  };
}

export type Names = ReturnType<typeof namesOf>;
