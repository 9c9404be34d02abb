import { isVisible, type FoldedTask } from '#rules/task';
import { BrokerUnavailableError, getMessage } from '#stores/jetstream';
import { readTask, type AgentLog, type TaskLog } from '#stores/log';
import { pause, within } from '#support/platform';
import { sayAwaited } from './awaited.js';
import type { TaskPage, TaskQuery } from './list-tasks.js';
import type { Snapshots } from './snapshots.js';

/** A list would leave out too much to be of use. */
export class SnapshotsBehindError extends Error {
  override readonly name = 'SnapshotsBehindError';
}

const PROJECTOR_WAIT_MS = 1000;
export const FAR_BEHIND = { commits: 1000, ms: 5000 };

/**
 * A page that has every task which the log holds now, if the projector gets there within a second. If it does not, the
 * page may lack the last few seconds, but holds nothing that has since been erased. Further behind, it is refused.
 */
export async function currentPage(log: AgentLog, snapshots: Snapshots, query: TaskQuery): Promise<TaskPage> {
  const deadline = performance.now() + PROJECTOR_WAIT_MS;
  const parts = await log.partitions();
  const waits = parts.map((part) => awaitProjector(part, snapshots, deadline));
  const checks = await Promise.all(parts.length > 1 ? waits.map(unlessLeaderless) : waits);
  const page = await snapshots.list(
    parts.map(({ key }) => key),
    query,
  );
  const late = (
    await Promise.all(checks.map(async (isLate, at) => ((await isLate?.()) ? (parts[at] ?? []) : [])))
  ).flat();
  if (late.length === 0) return page;
  const tasks = await Promise.all(
    page.tasks.map(async (task) => {
      const part = await log.of(task.head.id);
      return late.includes(part) ? unlessAged(part, task, query) : task;
    }),
  );
  return { ...page, tasks: tasks.filter((task) => task !== undefined) };
}

/** The result says whether a page that has been read since lacks commits, and throws if it lacks too many. */
async function awaitProjector(log: TaskLog, snapshots: Snapshots, deadline: number) {
  const { epoch, lastSeq } = await log.state();
  const reached = async () => {
    const progress = await snapshots.progress(log.key);
    return progress?.epoch === epoch ? progress.seq : 0;
  };
  let before = await reached();
  if (before < lastSeq) sayAwaited(log);
  for (let waitMs = 10; before < lastSeq && performance.now() < deadline; waitMs *= 1.5) {
    await pause(Math.min(waitMs, deadline - performance.now()));
    before = await reached();
  }
  return async (): Promise<boolean> => {
    // Asked again, since a restore may have ended just before the page was read.
    const seq = Math.min(before, await reached());
    if (seq >= lastSeq) return false;
    // It throws while archived tasks are missing from Postgres, which no count of commits shows.
    await log.archive?.records('');
    if (lastSeq - seq <= FAR_BEHIND.commits && (await waitedMs(log, seq)) <= FAR_BEHIND.ms) return true;
    throw new SnapshotsBehindError(
      `The task list of ${log.agent} is ${lastSeq - seq} commits behind its log.`,
    );
  };
}

/** Nothing can change in a partition with no leader, so its tasks are listed as Postgres has them. */
function unlessLeaderless<Result>(asking: Promise<Result>): Promise<Result | undefined> {
  const tolerant = asking.catch((error: unknown) => {
    if (!(error instanceof BrokerUnavailableError)) throw error;
    return undefined;
  });
  return within(2 * PROJECTOR_WAIT_MS, tolerant);
}

/** How long the first commit after `seq` has been in the log. */
async function waitedMs(log: TaskLog, seq: number): Promise<number> {
  const next = { seq: seq + 1, next_by_subj: `${log.names.log}.*` };
  const message = await getMessage(log.broker, log.names.logStream, next);
  return message?.storedAt ? Date.now() - Date.parse(message.storedAt) : 0;
}

/** Erasing and retention delete a task's commits, so a snapshot whose last commit is still there is not of such a task. */
async function unlessAged(
  log: TaskLog,
  task: FoldedTask,
  { hidden }: TaskQuery,
): Promise<FoldedTask | undefined> {
  const { id, position } = task.head;
  if ((await log.at(id, position.seq))?.n === position.n) return task;
  const current = await readTask(log, id, log.archive && task);
  return current && (isVisible(current.head) || hidden?.includes('removed')) ? current : undefined;
}
