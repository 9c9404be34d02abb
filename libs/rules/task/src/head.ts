import { isTerminal, State, type Message, type Metadata, type TaskStatus } from '#rules/protocol';
import { withChild, withOutcome, type ChildSummary } from './calls.js';
import { isCallbackChannel } from './channels.js';
import { follows, type Commit, type Logged, type Position } from './commit.js';
import type { AgeStage, ParentLink, Submissions, TaskEvent, TurnRequest, UsageTotals } from './events.js';
import { applyRunEvent, endRun, type RunHead } from './run-head.js';
import { addUsage } from './usage.js';

/**
 * All of a task except its history and artifacts: what a writer needs in order to decide. Snapshots store it, so a
 * field that format 1 lacked is absent until an event needs it.
 */
export interface TaskHead extends RunHead {
  id: string;
  contextId: string;
  owner: string;
  createdAt: string;
  status: TaskStatus & { timestamp: string };
  metadata?: Metadata;
  generation: number;
  position: Position;
  /** The size of all the task's commits. */
  bytes: number;
  format?: 2;
  submissions: Submissions;
  /** Messages that no turn has taken yet. */
  queued?: number;
  callbacks?: { base: string; secret: string };
  usage?: UsageTotals;
  parent?: ParentLink;
  children?: ChildSummary;
  /** Set when the agent answered with a message in place of a task. */
  reply?: Message;
  aged?: { stage: AgeStage; at: string };
  onHold?: boolean;
}

export class BrokenChainError extends Error {
  override readonly name = 'BrokenChainError';
}

/** The first half of the fold. It leaves `before` unchanged. */
export function evolveHead(before: TaskHead | undefined, logged: Logged): TaskHead {
  const { commit, n, size } = logged;
  if (!follows(commit, before?.position)) {
    throw new BrokenChainError(`Commit ${n} of task ${commit.task} does not follow the commit before it.`);
  }
  return placed(applyCommit(before, commit, size), logged);
}

/** Completes what `applyCommit` gave, once that commit is stored. */
export function placed(next: Unplaced, { n, hash, seq }: Position): TaskHead {
  const head = next as TaskHead;
  head.position = { n, hash, seq };
  return head;
}

/** Whether GetTask and ListTasks show it. */
export function isVisible(head: TaskHead): boolean {
  return !head.reply && head.aged?.stage !== 'removed';
}

export type Unplaced = Omit<TaskHead, 'position'>;

/** The head that a commit leads to, short of its place in the log, which only storing it can tell. */
export function applyCommit(before: Unplaced | undefined, commit: Commit, size: number): Unplaced {
  const start = startedBy(commit) ?? before;
  if (!start) throw new BrokenChainError(`Task ${commit.task} does not start with a submission.`);
  const head = applyEvents(start, commit.events, commit.at);
  head.generation = commit.generation;
  head.bytes += size;
  if (commit.v === 2) head.format = 2;
  return head;
}

/** The head once `events` are stored, as far as that is known before they form a commit. */
export function applyEvents<Head extends Unplaced>(before: Head, events: TaskEvent[], at: string): Head {
  // Lists are copied once and then changed in place, so that a commit of many steps costs what its events do.
  // Not a spread: on Node 20, adding a field to its result makes a new hidden class each time.
  const head = Object.assign({}, before);
  head.openSteps = before.openSteps.slice();
  if (before.waits) head.waits = before.waits.slice();
  if (before.unread) head.unread = before.unread.slice();
  for (const event of events) apply(head, event, at);
  return head;
}

function startedBy({ task: id, at, events: [first] }: Commit): Unplaced | undefined {
  if (first?.type === 'submitted') {
    const status = { state: State.submitted, timestamp: at };
    const { contextId, request } = first;
    const owner = request.caller.subject;
    return {
      id,
      contextId,
      owner,
      createdAt: at,
      status,
      generation: 0,
      bytes: 0,
      turn: 0,
      submissions: {},
      openSteps: [],
      ...(request.parent && { parent: request.parent }),
    };
  }
  if (first?.type !== 'aged') return undefined;
  const { contextId, status, metadata } = first.task;
  const aged = { stage: first.stage, at };
  return {
    id,
    contextId,
    ...first.kept,
    status: { timestamp: at, ...status },
    metadata,
    generation: 0,
    bytes: 0,
    openSteps: [],
    aged,
  };
}

function apply(head: Unplaced, event: TaskEvent, at: string): void {
  switch (event.type) {
    case 'submitted':
    case 'followed-up':
      accept(head, event.request);
      head.status = { state: State.submitted, timestamp: at };
      return beginTurn(head);
    case 'queued':
      accept(head, event.request);
      head.status = { state: event.state, timestamp: at };
      head.queued = (head.queued ?? 0) + 1;
      return;
    case 'messages-taken':
      head.queued = (head.queued ?? 0) - event.count;
      return;
    case 'turn-began':
      head.queued = (head.queued ?? 0) - 1;
      return beginTurn(head);
    case 'status':
      head.status = statusOf(event, at);
      if (event.metadata) head.metadata = { ...head.metadata, ...event.metadata };
      if (isTerminal(event.state) || event.state === State.inputRequired) endRun(head);
      return;
    case 'artifact':
      if (event.metadata) head.metadata = { ...head.metadata, ...event.metadata };
      return;
    case 'replied':
      head.reply = event.message;
      head.status = { state: State.completed, timestamp: at };
      return endRun(head);
    case 'callbacks-opened':
      head.callbacks = { base: event.base, secret: event.secret };
      return;
    case 'used':
      head.usage = addUsage(head.usage, event.usage);
      return;
    case 'called':
      head.children = withChild(head.children, event);
      return;
    case 'arrived':
      if (head.children && !isCallbackChannel(event.channel))
        head.children = withOutcome(head.children, event.value);
      return applyRunEvent(head, event, at);
    case 'hold':
      head.onHold = event.on;
      return;
    case 'retried':
    case 'remembered':
    case 'context-saved':
    case 'aged':
      return;
    default:
      return applyRunEvent(head, event, at);
  }
}

function accept(head: Unplaced, { key, fingerprint }: TurnRequest): void {
  // Without a prototype it starts as a hash table. Otherwise V8 would make a hidden class for each task's key.
  const submissions = Object.assign(Object.create(null) as Submissions, head.submissions);
  submissions[key] = { fingerprint, turn: head.turn + 1 };
  head.submissions = Object.setPrototypeOf(submissions, Object.prototype) as Submissions;
}

function beginTurn(head: Unplaced): void {
  endRun(head);
  head.run = undefined;
  head.turn += 1;
  if (head.wake !== undefined) head.wake += 1;
}

export function statusOf(
  { state, message }: Pick<TaskStatus, 'state' | 'message'>,
  at: string,
): TaskHead['status'] {
  return message ? { state, message, timestamp: at } : { state, timestamp: at };
}
