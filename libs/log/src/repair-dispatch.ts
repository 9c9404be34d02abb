import { isTaskId } from '#task';
import { TaskIndex } from './task-index.js';
import type { TaskLog } from './task-log.js';
import { WorkQueue } from './work-queue.js';

interface Checkpoint {
  epoch: string;
  seq: number;
  at: number;
}

export const REPAIR_INTERVAL_MS = 2000;
const COMMITS_PER_PASS = 200_000;

/**
 * Accepting a turn and queueing it are two writes, and an edge can die between them. This reads the headers of the
 * commits since the last pass, and makes sure that every turn which they leave open is queued. All workers call it;
 * the shared checkpoint lets one do the work, and moves only when that work is done.
 */
export async function repairDispatch(log: TaskLog): Promise<void> {
  const index = new TaskIndex(log);
  const [{ epoch, lastSeq }, stored] = await Promise.all([log.state(), index.get('repair')]);
  const last = stored && (JSON.parse(stored.value) as Checkpoint);
  const after = last?.epoch === epoch && last.seq <= lastSeq ? last.seq : 0;
  if (after === lastSeq || Math.abs(Date.now() - (last?.at ?? 0)) < REPAIR_INTERVAL_MS * 0.75) return;

  const save = (seq: number, revision: number) =>
    index.put('repair', JSON.stringify({ epoch, seq, at: Date.now() } satisfies Checkpoint), revision);
  const revision = await save(after, stored?.revision ?? 0);
  if (revision === undefined) return;

  const open = new Map<string, number>();
  const cursor = log.cursor({ after, headersOnly: true });
  for await (const page of cursor.toEnd()) {
    for (const message of page) {
      const { taskId, openTurn } = log.entryOf(message);
      if (openTurn > 0) open.set(taskId, openTurn);
      else open.delete(taskId);
    }
    if (cursor.after >= Math.min(lastSeq, after + COMMITS_PER_PASS) && cursor.pending > 0) break;
  }
  const queue = new WorkQueue(log);
  const turns = [...open].filter(([taskId]) => isTaskId(taskId));
  for (let start = 0; start < turns.length; start += 100) {
    await Promise.all(turns.slice(start, start + 100).map(([taskId, turn]) => queue.ensure(taskId, turn)));
  }
  // Another worker may have started a pass meanwhile. What this one covered is covered all the same.
  if ((await save(cursor.after, revision)) === undefined)
    await save(cursor.after, (await index.get('repair'))?.revision ?? 0);
}
