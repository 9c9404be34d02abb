import { isTaskId, type Commit } from '#rules/task';
import { UnreadableCommitError } from '#stores/jetstream';
import { agentLog, type TaskReader } from './agent-log.js';
import { comesAfter } from './archive.js';
import { entriesOf } from './archived-entries.js';
import type { Entry } from './entry.js';
import type { TaskLog } from './task-log.js';

export interface TaskFilter {
  tasks?: string[];
  owner?: string;
  /** Created at this time or later. */
  since?: string;
  /** Created before this time. */
  until?: string;
}

export interface LoggedTask {
  taskId: string;
  entries: AsyncIterable<Entry>;
}

const TASKS_AT_ONCE = 64;

type Given = () => Iterable<string> | AsyncIterable<string>;

/** The stream and then the archive, since tasks move in that direction. Without `onDamage` a bad segment throws. */
export async function* walkLog(
  log: TaskLog,
  filter: TaskFilter,
  given: Given,
  onDamage?: (what: string) => void,
): AsyncGenerator<LoggedTask> {
  const segments = filter.tasks ? undefined : log.archive?.segments;
  if (!segments || !(await segments.exist())) return yield* walkStream(log, filter, given);
  const seen = new Set<string>();
  for await (const task of walkStream(log, filter, () => seen)) {
    seen.add(task.taskId);
    yield task;
  }
  for await (const whole of segments.walk(onDamage)) {
    const entries = entriesOf(whole);
    const [first] = entries;
    if (first && !seen.has(first.taskId) && (await matches(first, filter)))
      yield { taskId: first.taskId, entries: each(entries) };
  }
}

async function* each(entries: Entry[]): AsyncGenerator<Entry> {
  yield* await Promise.resolve(entries);
}

/**
 * Gives each task that is in the log when the walk starts, once and whole, in memory that does not grow with the log.
 * It reads the stream in order, and takes a task when it meets its first commit.
 *
 * A task that ages during the walk starts anew at the stream's end, and may or may not have been given already. Those
 * few wait until last, when `given` is asked for the ids of the tasks so far.
 */
async function* walkStream(log: TaskLog, filter: TaskFilter, given: Given): AsyncGenerator<LoggedTask, void> {
  const doubtful = new Set(filter.tasks);
  if (!filter.tasks) {
    const { lastSeq } = await log.state();
    for await (const page of log.cursor({ after: 0 }).toEnd()) {
      const groups = groupByTask(
        page.map((message) => log.entryOf(message)),
        lastSeq,
        doubtful,
      );
      for (let start = 0; start < groups.length; start += TASKS_AT_ONCE) {
        const some = groups.slice(start, start + TASKS_AT_ONCE);
        for (const task of await Promise.all(some.map((group) => taskFrom(log, group, filter, doubtful)))) {
          if (task) yield task;
        }
      }
    }
    if (doubtful.size > 0) for await (const taskId of given()) doubtful.delete(taskId);
  }
  for (const taskId of doubtful) {
    const first = await firstEntry(log, taskId);
    if (first && (await matches(first, filter))) yield { taskId, entries: log.entries(taskId) };
  }
}

/** The same over every partition of the log's agent, one after another. */
export async function* walkAgent(
  log: TaskReader,
  filter: TaskFilter,
  given: Given,
  onDamage?: (what: string) => void,
): AsyncGenerator<LoggedTask> {
  for (const part of await agentLog(log).partitions()) yield* walkLog(part, filter, given, onDamage);
}

/** The ids of the tasks that match. */
export async function findTasks(log: TaskLog, filter: TaskFilter): Promise<string[]> {
  const ids: string[] = [];
  for await (const { taskId } of walkLog(log, filter, () => ids)) ids.push(taskId);
  return ids;
}

export async function firstEntry(log: TaskReader, taskId: string): Promise<Entry | undefined> {
  for await (const entry of log.entries(taskId)) return entry;
  return undefined;
}

/** One task's commits within one page of the stream. */
interface Group {
  first: Entry;
  entries: Entry[];
  startsTask: boolean;
}

function groupByTask(page: Entry[], lastSeq: number, doubtful: Set<string>): Group[] {
  const groups = new Map<string, Group>();
  for (const entry of page) {
    if (!isTaskId(entry.taskId)) continue;
    if (entry.seq > lastSeq) {
      if (entry.isRollup) doubtful.add(entry.taskId);
      continue;
    }
    const group = groups.get(entry.taskId);
    // After a hole, as when the task is leaving for the archive, the rest is read on its own.
    if (group && comesAfter(entry, group.entries.at(-1)?.n)) group.entries.push(entry);
    else if (!group)
      groups.set(entry.taskId, {
        first: entry,
        entries: [entry],
        startsTask: entry.isRollup || entry.n === 1,
      });
  }
  return [...groups.values()];
}

async function taskFrom(
  log: TaskLog,
  { first, entries, startsTask }: Group,
  filter: TaskFilter,
  doubtful: Set<string>,
): Promise<LoggedTask | undefined> {
  const { taskId, afterSeq } = first;
  if (!startsTask) {
    // A task whose first commits were deleted from the stream must not pass unnoticed.
    const before = afterSeq > 0 && afterSeq < first.seq && (await log.at(taskId, afterSeq));
    if (!before) doubtful.add(taskId);
    return undefined;
  }
  if (!(await matches(first, filter))) return undefined;
  const head = await log.head(taskId);
  const { n, seq } = entries.at(-1) ?? first;
  async function* whole() {
    yield* entries;
    if (head && head.seq > seq) yield* log.entries(taskId, { n, seq }, head);
  }
  return { taskId, entries: whole() };
}

async function matches(first: Entry, { owner, since, until }: TaskFilter): Promise<boolean> {
  if ((owner ?? since ?? until) === undefined) return true;
  let origin;
  try {
    origin = originOf((await first.load()).commit);
  } catch (error) {
    if (!(error instanceof UnreadableCommitError || error instanceof TypeError)) throw error;
  }
  if (!origin) return false;
  const { createdAt } = origin;
  return (
    (owner ?? origin.owner) === origin.owner && createdAt >= (since ?? '') && !(until && createdAt >= until)
  );
}

function originOf({ at, events: [event] }: Commit): { owner: string; createdAt: string } | undefined {
  if (event?.type === 'submitted') return { owner: event.request.caller.subject, createdAt: at };
  return event?.type === 'aged' ? event.kept : undefined;
}
