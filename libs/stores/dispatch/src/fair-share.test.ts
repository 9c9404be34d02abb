import fc from 'fast-check';
import { expect, test } from 'vitest';
import { digest, taskIdOf } from '#rules/task';
import { FairShare } from './fair-share.js';

/** A queue and its lane, served in turn. The projector looks after each change, so tasks are slow beside it. */
function backlog(laneEvery = 2) {
  const owners = new Map<string, string>();
  const held = new Set<string>();
  const queue: string[] = [];
  const lane: string[] = [];
  const putAhead: string[] = [];
  const shares = new FairShare((taskId) => {
    lane.push(taskId);
    putAhead.push(owners.get(taskId));
  });
  let now = 0;
  let turn = 0;
  let sent = 0;
  const look = (entries = []) => shares.note(entries, (now += 50));
  const remove = (taskId: string) => {
    owners.delete(taskId);
    look([{ taskId }]);
  };
  const take = (from: string[]) => {
    while (from.length > 0 && (!owners.has(from[0]) || held.has(from[0]))) from.shift();
    return from.shift();
  };
  const start = () => {
    const taskId = ((turn += 1) % laneEvery === 0 && take(lane)) || take(queue);
    const owner = owners.get(taskId);
    remove(taskId);
    return owner;
  };
  return {
    putAhead,
    look,
    cancel: remove,
    /** Workers take these tasks' entries without starting them, as under a limit. */
    hold: (ids: string[]) => ids.forEach((taskId) => held.add(taskId)),
    send: (owner: string, count = 1) => {
      const ids = Array.from({ length: count }, () => taskIdOf(digest((sent += 1))));
      for (const taskId of ids) owners.set(taskId, owner);
      queue.push(...ids);
      look(ids.map((taskId) => ({ taskId, need: { format: 1, wake: 1 }, unclaimedOwner: owner })));
      return ids;
    },
    starts: (count: number) => Array.from({ length: count }, start),
  };
}

const countOf = (owner: string, starts: string[]) => starts.filter((each) => each === owner).length;

test('a backlog of one owner is never queued a second time', () => {
  const { send, look, starts, putAhead } = backlog();
  send('ann', 100);
  look();
  starts(50);
  expect(putAhead).toEqual([]);
});

test("the owner at the queue's front gets half of the slots, and the others share the rest", () => {
  const { send, starts } = backlog();
  for (const owner of ['ann', 'bob', 'cy']) send(owner, 100);
  const started = starts(80);
  expect(['ann', 'bob', 'cy'].map((owner) => countOf(owner, started))).toEqual([40, 20, 20]);
});

test('an owner who was at the front is not left behind the flood that followed', () => {
  const { send, starts } = backlog();
  send('bob', 10);
  starts(1);
  send('ann', 1000);
  send('bob', 5);
  expect(countOf('bob', starts(40))).toBe(14);
});

test('an owner who cancels a task does not lose their turn by it', () => {
  const { send, starts, cancel } = backlog();
  send('ann', 1000);
  starts(1);
  cancel(send('bob', 10).at(-1));
  expect(countOf('bob', starts(20))).toBe(9);
});

test("a task that a limit holds back does not keep its owner's next one behind a flood", () => {
  const { send, starts, hold } = backlog();
  hold(send('bob'));
  send('ann', 1000);
  send('bob');
  expect(starts(8)).toContain('bob');
});

test.each([2, 3, 20])('nor do %i of them, sent before the flood or after it', (count) => {
  for (const before of [0, 1000]) {
    const { send, starts, hold } = backlog();
    send('ann', before);
    hold(send('bob', count));
    send('ann', 1000);
    send('bob');
    expect(starts(10 * count + 8)).toContain('bob');
  }
});

test('a lane that gets only a third of the slots stays short for whoever comes next', () => {
  const { send, starts } = backlog(3);
  for (const owner of ['ann', 'bob', 'cy']) send(owner, 1000);
  starts(900);
  send('di');
  expect(starts(18)).toContain('di');
});

test('in whatever order tasks arrive, no owner with a task waits for more than a few starts', () => {
  const batch = fc.tuple(fc.constantFrom('ann', 'bob', 'cy'), fc.integer({ min: 1, max: 60 }));
  fc.assert(
    fc.property(fc.array(batch, { maxLength: 8 }), (batches) => {
      const { send, starts } = backlog();
      const started = starts(batches.flatMap(([owner, count]) => send(owner, count)).length);
      const last = new Map<string, number>();
      started.forEach((owner, index) => {
        expect(index - (last.get(owner) ?? 0)).toBeLessThanOrEqual(12);
        last.set(owner, index);
      });
    }),
    { seed: 1 },
  );
});
