import { expect, test } from 'vitest';
import { LIMITS } from '#rules/protocol';
import {
  answerOf,
  callKey,
  CallLedger,
  decideAnswers,
  nextCommit,
  outboxConcerns,
  requestOfCall,
  taskIdOf,
  wakeOf,
  type TaskEvent,
} from './index.js';
import { metadataOf } from './metadata.js';

const TASK = taskIdOf('0'.repeat(32));
const submitted = (request: object = {}) => ({
  type: 'submitted',
  contextId: 'c',
  request: { key: 'k', caller: { subject: 'anonymous' }, ...request },
});
const calling = (step: string) => [
  { type: 'wait-began', step, kind: 'call', name: 'b' },
  {
    type: 'called',
    step,
    agent: 'b',
    task: taskIdOf(callKey({ agent: 'a', task: TASK, turn: 1, step })),
    parts: [{ text: 'go' }],
  },
];
const outcome = (step: string, value: object) => ({
  type: 'arrived',
  channel: `call:${step}`,
  bytes: 0,
  value,
});

function given(...commits: object[][]): CallLedger {
  const ledger = new CallLedger();
  const stamp = {
    id: 'id',
    task: TASK,
    at: '2026-03-01T00:00:00.000Z',
    actor: { role: 'system', id: 'test' },
  } as const;
  for (const events of commits) {
    const commit = nextCommit(ledger.head, stamp, events as TaskEvent[]);
    ledger.add({ commit, n: commit.n, seq: commit.n, hash: `${commit.n}`, size: 1 });
  }
  return ledger;
}
const requestAt =
  ({ head, calls }: CallLedger, index: number) =>
  () =>
    requestOfCall({ agent: 'a', head: head! }, calls[index]!);
const refusal = (reason: string) => expect.objectContaining({ reason });

test('a task starts its limit of children and no more', () => {
  const ledger = given(
    [submitted()],
    Array.from({ length: LIMITS.children + 1 }, (_, index) => calling(`call#${index}`)).flat(),
  );
  expect(requestAt(ledger, LIMITS.children - 1)).not.toThrow();
  expect(requestAt(ledger, LIMITS.children)).toThrow(refusal('too-many'));
});

test('an authenticated owner whose grants were not recorded reaches nobody', () => {
  expect(requestAt(given([submitted({ caller: { subject: 'ada' } })], calling('one')), 0)).toThrow(
    refusal('forbidden'),
  );
});

test('an outcome is delivered once, only in its own turn, and as an error if it is too large', () => {
  const start = [[submitted()], calling('one')];
  const ledger = given(...start);
  const answer = answerOf(ledger.calls[0]!, {
    task: { id: 'child', contextId: 'c', status: { state: 'TASK_STATE_COMPLETED' } },
  });
  const events = decideAnswers(ledger.head!, [answer, answer]);
  expect(events).toHaveLength(1);
  expect(decideAnswers(given(...start, events).head!, [answer])).toEqual([]);
  const nextTurn = given(...start, [{ ...submitted(), type: 'followed-up' }], calling('one'));
  expect(decideAnswers(nextTurn.head!, [answer])).toEqual([]);
  expect(decideAnswers(ledger.head!, [{ ...answer, bytes: LIMITS.eventBytes + 1 }])).toMatchObject([
    { value: { reason: 'too-large' } },
  ]);
});

test('a sleeping parent is woken once, and only by a call that it awaits', () => {
  const asleep = [
    [submitted(), { type: 'claimed', attempt: 1, worker: 'w' }],
    [...['one', 'two', 'three'].flatMap(calling), { type: 'waiting', idle: ['one'] }, { type: 'released' }],
  ];
  const wakeAfter = (...steps: string[]) =>
    wakeOf(given(...asleep, ...steps.map((step) => [outcome(step, {})])).head!);
  expect([wakeAfter(), wakeAfter('one'), wakeAfter('one', 'two'), wakeAfter('two', 'three')]).toEqual([
    2, 2, 3, 3,
  ]);
});

const childAt = (step: string) => calling(step)[1]!.task;
const reached = (state: string) => (step: string) =>
  outcome(step, { task: { id: childAt(step), status: { state: `TASK_STATE_${state}` } } });
const [completed, asked] = [reached('COMPLETED'), reached('INPUT_REQUIRED')];
const unborn = (step: string) => outcome(step, { reason: 'forbidden', unborn: childAt(step) });
const many = Array.from({ length: 101 }, (_, index) => `call#${index}`);

test.each([
  ['have all ended', ['one', 'two'], [completed('one'), completed('two')], []],
  ['ended or were refused', ['one', 'two'], [completed('one'), unborn('two')], []],
  ['include one at work', ['one', 'two'], [completed('one')], ['children']],
  ['include one that asks', ['one', 'two'], [completed('one'), asked('two')], ['children']],
  ['include one that ended twice', ['one', 'two'], [completed('one'), completed('one')], ['children']],
  ['were not the task that ended', ['one'], [completed('other')], ['children']],
  ['include one too large to bring back', ['one'], [outcome('one', { reason: 'too-large' })], ['children']],
  ['are more than its head lists', many, many.slice(0, 100).map(completed), ['children']],
])("the outbox's work at the end of a parent whose children %s", (_, steps, outcomes, concerns) => {
  const before = [[submitted()], steps.flatMap(calling), outcomes];
  const end = [{ type: 'status', state: 'TASK_STATE_COMPLETED' }] as TaskEvent[];
  expect(outboxConcerns(given(...before).head, end, given(...before, end).head!)).toEqual(concerns);
});

test("a task's metadata lists its children alike, whether or not they have ended", () => {
  const { head } = given([submitted()], calling('one'), [completed('one')]);
  expect(metadataOf(head!)?.['tidemark/children']).toEqual({
    count: 1,
    tasks: [{ agent: 'b', taskId: childAt('one') }],
  });
});
