import { isPublic, type TaskEvent } from './events.js';

/** The newest format that this version reads. */
export const COMMIT_VERSION = 2;

export type Format = 1 | 2;

/** A format 1 reader throws on any other event, and ignores fields that it does not know. */
const FORMAT_1 = new Set<TaskEvent['type']>([
  'submitted',
  'followed-up',
  'status',
  'artifact',
  'replied',
  'claimed',
  'released',
  'run-ended',
  'step-began',
  'step-finished',
  'step-failed',
  'remembered',
  'hold',
  'aged',
]);

/** A task stays in format 1, which every worker reads, until one of its events needs more. */
export const needsFormat2 = (events: TaskEvent[]) => events.some(({ type }) => !FORMAT_1.has(type));

export interface Actor {
  role: 'caller' | 'worker' | 'operator' | 'system';
  id: string;
}

/** One atomic write to a task's log. docs/commit-format.md describes it. */
export interface Commit {
  v: Format;
  id: string;
  task: string;
  /** 1 for a task's first commit, then one more each time. */
  n: number;
  /** The SHA-256 of the previous commit's text. */
  prev: string | null;
  at: string;
  actor: Actor;
  /** The task's generation once this commit's events are applied. */
  generation: number;
  events: TaskEvent[];
}

/** Where a commit stands in its task and in its agent's stream. */
export interface Position {
  n: number;
  hash: string;
  seq: number;
}

export interface Logged extends Position {
  commit: Commit;
  /** The length of the commit's text in bytes. */
  size: number;
}

let lastStamp = { time: NaN, text: '' };

/** A time as commits and heads hold it. Formatting is slow, and many ask within one millisecond. */
export function timestampOf(time: number): string {
  if (time !== lastStamp.time) lastStamp = { time, text: new Date(time).toISOString() };
  return lastStamp.text;
}

export function nextCommit(
  after: { position: Position; generation: number; format?: Format } | undefined,
  stamp: { id: string; task: string; at: string; actor: Actor },
  events: TaskEvent[],
): Commit {
  let generation = after?.generation ?? 0;
  for (const event of events) if (isPublic(event)) generation += 1;
  const n = (after?.position.n ?? 0) + 1;
  const { id, task, at, actor } = stamp;
  return {
    v: after?.format ?? (needsFormat2(events) ? 2 : 1),
    id,
    task,
    n,
    prev: after?.position.hash ?? null,
    at,
    actor,
    generation,
    events,
  };
}

/** A rollup stands for all the commits before it, which the log no longer holds. */
export function isRollup(commit: Commit): boolean {
  return commit.events[0]?.type === 'aged';
}

/** Whether `commit` can be folded onto the state at `position`. */
export function follows(commit: Commit, position: Position | undefined): boolean {
  return isRollup(commit) || commit.prev === (position?.hash ?? null);
}
