import { isObject, isTerminal, type Task } from '#rules/protocol';
import type { CalledEvent } from './events.js';
import { digest } from './submission.js';

/** What joins a task that calls an agent, the parent, to the task that the call starts, its child. */

export type CallFailure =
  | 'unknown-agent'
  | 'retired'
  | 'forbidden'
  | 'input-mode'
  | 'quota'
  | 'too-deep'
  | 'too-many'
  | 'too-large'
  | 'not-waiting'
  | 'invalid'
  | 'timeout';

/** The value of the `arrived` that ends a call. `unborn` is the id that a refused call would have given its child. */
export type CallOutcome = { task: Task } | { reason: CallFailure; message: string; unborn?: string };

export interface ChildRef {
  agent: string;
  taskId: string;
}

/** A parent's head is stored again after each commit, so it lists only its first children. */
export interface ChildSummary {
  count: number;
  tasks: ChildRef[];
  /** The ids of those among `tasks` whose end it has been told of. */
  ended?: string[];
}

const LISTED_CHILDREN = 100;

/** Where a call was made. `agent` is the one whose log holds it, which no worker can choose. */
export interface CallPlace {
  agent: string;
  task: string;
  turn: number;
  step: string;
}

/** The submission key of a call's message. No client's key has this form, so a call can name no task of theirs. */
export const callKey = ({ agent, task, turn, step }: CallPlace) =>
  digest({ call: [agent, task, turn, step] }).slice(0, 32);

const CALL_CONTEXTS = 'tidemark/call/';

/** Only calls may start a task in such a context. */
export const isCallContext = (contextId: string) => contextId.startsWith(CALL_CONTEXTS);

/** Each calling agent has contexts of its own, or a forged call could have the callee recall its owner's other tasks. */
export function callContext(agent: string, wanted: string): string {
  const own = `${CALL_CONTEXTS}${agent}/`;
  return wanted.startsWith(own) ? wanted : own + digest(wanted).slice(0, 32);
}

export function withChild(summary: ChildSummary | undefined, call: CalledEvent): ChildSummary | undefined {
  if (call.continues) return summary;
  const { count = 0, tasks = [] } = summary ?? {};
  const listed =
    tasks.length < LISTED_CHILDREN ? [...tasks, { agent: call.agent, taskId: call.task }] : tasks;
  return { ...summary, count: count + 1, tasks: listed };
}

/** A refused call has started no child, and an answered one may have seen its child end. */
export function withOutcome(summary: ChildSummary, outcome: unknown): ChildSummary {
  if (!isObject(outcome)) return summary;
  const { count, tasks, ended = [] } = summary;
  if (outcome.unborn !== undefined)
    return { ...summary, count: count - 1, tasks: tasks.filter(({ taskId }) => taskId !== outcome.unborn) };
  const { id = '', status } = (outcome.task ?? {}) as Partial<Task>;
  const ends = status && isTerminal(status.state) && tasks.some(({ taskId }) => taskId === id);
  return ends && !ended.includes(id) ? { ...summary, ended: [...ended, id] } : summary;
}
