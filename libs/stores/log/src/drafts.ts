import { randomUUID } from 'node:crypto';
import {
  applyCommit,
  nextCommit,
  outboxConcerns,
  timestampOf,
  type Actor,
  type TaskEvent,
  type TaskHead,
  type Unplaced,
} from '#rules/task';
import { hashOf } from './entry.js';
import { marksOf, needOf } from './need.js';
import type { Draft } from './task-log.js';

/**
 * The commit that adds `events` to a task, and the head that it leads to. `encoded` is their JSON, from a writer that
 * already has it.
 */
export function draftCommit(
  taskId: string,
  head: TaskHead | undefined,
  actor: Actor,
  events: TaskEvent[],
  encoded = JSON.stringify(events),
): Draft & { next: Unplaced } {
  const commit = nextCommit(
    head,
    { id: randomUUID(), task: taskId, at: timestampOf(Date.now()), actor },
    events,
  );
  const { v, id, task, n, prev, at, generation } = commit;
  const envelope = JSON.stringify({ v, id, task, n, prev, at, actor, generation });
  const data = Buffer.from(`${envelope.slice(0, -1)},"events":${encoded}}`);
  const next = applyCommit(head, commit, data.length);
  const need = needOf(next);
  return {
    commit,
    data,
    hash: hashOf(data),
    after: head?.position,
    next,
    need,
    concerns: outboxConcerns(head, events, next),
    marks: marksOf(next, need),
  };
}
