import { firstEntry, walkLog, type LoggedTask, type TaskLog } from '#stores/log';
import { refold, upTo, type Snapshots } from '#stores/snapshots';
import { inLanes, pause } from '#support/platform';

export interface Drift {
  taskId?: string;
  difference: string;
}

export interface DriftReport {
  tasks: number;
  /** Empty when the snapshots equal what a rebuild would give. */
  drift: Drift[];
}

const LANES = 8;
const STALLED_MS = 5000;

/** Compares every snapshot with the fold of its commits. It writes nothing, and tasks may run meanwhile. */
export async function findDrift(
  log: TaskLog,
  snapshots: Snapshots,
  onProgress?: (tasks: number) => void,
): Promise<DriftReport> {
  const drift: Drift[] = [];
  const behind = await awaitProjector(log, snapshots);
  if (behind) drift.push({ difference: behind });

  const seen = new Set<string>();
  const compare = async (task: LoggedTask) => {
    seen.add(task.taskId);
    const difference = await differenceOf(log, snapshots, task);
    if (difference) drift.push({ taskId: task.taskId, difference });
    onProgress?.(seen.size);
  };
  await inLanes(
    walkLog(log, {}, () => seen),
    LANES,
    compare,
  );
  const tasks = seen.size;
  const others = await snapshots.inspection.tasksBeyond(log.key, seen);
  await inLanes(others, LANES, (taskId) => compare({ taskId, entries: log.entries(taskId) }));
  if (!(await snapshots.inspection.countsAgree(log.key))) {
    drift.push({ difference: 'the totals do not match the stored tasks' });
  }
  return { tasks, drift };
}

async function differenceOf(log: TaskLog, snapshots: Snapshots, { taskId, entries }: LoggedTask) {
  const stored = await snapshots.inspection.task(log.key, taskId);
  if (!stored.differenceFrom((await refold(upTo(stored.seq, entries))).task)) return undefined;
  // `entries` may end before the snapshot does. These are read after it.
  const difference = stored.differenceFrom((await refold(upTo(stored.seq, log.entries(taskId)))).task);
  const first = await firstEntry(log, taskId);
  const agedSince = first && !first.archived && first.seq > stored.seq;
  return agedSince ? undefined : difference;
}

/** Waits for as long as a projector is making progress towards the log's present end. Says so if none gets there. */
async function awaitProjector(log: TaskLog, snapshots: Snapshots): Promise<string | undefined> {
  const { epoch, lastSeq } = await log.state();
  for (let reached = 0, movedAt = Date.now(); ; await pause(100)) {
    const progress = await snapshots.progress(log.key);
    const seq = progress?.epoch === epoch ? progress.seq : 0;
    if (seq >= lastSeq) return undefined;
    if (seq !== reached) [reached, movedAt] = [seq, Date.now()];
    if (Date.now() - movedAt > STALLED_MS) {
      return `the snapshots stop at message ${seq} of ${lastSeq}, and no projector is catching up`;
    }
  }
}
