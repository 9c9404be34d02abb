import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import type { RunAgent } from '#public/agent';
import { testAgent, type CrashPoint } from './index.js';

const card = { name: 'Test', description: 'Under test' };
const hosted = (run: RunAgent['run'], options: Partial<RunAgent> = {}) =>
  testAgent({ id: 'test', card, run, ...options });

function shop(options: Partial<RunAgent> = {}) {
  const calls: string[] = [];
  const keys = new Set<string>();
  const agent = hosted(async (task) => {
    const log = task.artifact('log');
    try {
      for (const name of ['charge', 'ship', 'ship']) {
        await log.write(`${name}:`);
        await task.step(name, async ({ idempotencyKey }) => {
          calls.push(name);
          keys.add(idempotencyKey);
          await log.write('ok ');
        });
      }
    } finally {
      calls.push('finally');
    }
    return 'Sent';
  }, options);
  return { agent, calls, keys };
}

const SHOP_LOG = 'charge:ok ship:ok ship:ok ';

test.each<[CrashPoint, string]>([
  [{ before: 'charge' }, 'charge ship ship finally'],
  [{ during: 'charge' }, 'charge charge ship ship finally'],
  [{ after: 'charge' }, 'charge ship ship finally'],
  [{ during: 'ship#2' }, 'charge ship ship ship finally'],
  [{ afterChunks: 2 }, 'charge charge ship ship finally'],
])(
  'a crash at %o repeats only unrecorded work, under its key, and runs no finally',
  async (crash, expected) => {
    const { agent, calls, keys } = shop();
    const result = await agent.send('order', { crash });
    expect(result).toMatchObject({ state: 'completed', message: 'Sent', attempts: 2 });
    expect(result.text('log')).toBe(SHOP_LOG);
    expect(calls.join(' ')).toBe(expected);
    expect(keys.size).toBe(3);
  },
);

test('a crash at every write leaves the same output', async () => {
  const attempts = [];
  for await (const result of shop().agent.sendWithEachCrash('order')) {
    expect([result.state, result.text('log')]).toEqual(['completed', SHOP_LOG]);
    attempts.push(result.attempts);
  }
  // 13 writes. A crash after the last needs no second attempt, and the last task has no crash.
  expect(attempts).toEqual([...Array(25).fill(2), 1, 1]);
});

test('a crash at every write shows an effect outside a step', async () => {
  let sent = 0;
  const agent = hosted(async (task) => {
    await task.step('draft', () => 'text');
    sent += 1;
  });
  const counts = [];
  for await (const _ of agent.sendWithEachCrash('mail')) {
    counts.push(sent);
    sent = 0;
  }
  expect(counts).toContain(2);
});

test("onCrash and maxAttempts end a task as a worker's would", async () => {
  const crash = { during: 'charge' };
  const once = await shop({ onCrash: 'fail' }).agent.send('order', { crash });
  expect(once).toMatchObject({ state: 'failed', attempts: 1 });
  expect(once.task.metadata).toEqual({
    'tidemark/reason': 'crashed',
    'tidemark/unfinishedSteps': ['charge'],
  });
  const thrice = await shop().agent.send('order', { crash: [crash, crash, crash] });
  expect(thrice.task.metadata).toMatchObject({ 'tidemark/reason': 'attempts-exhausted' });
});

test('a crash that is never reached, or is misspelled, fails the test', async () => {
  const { agent } = shop();
  await expect(agent.send('order', { crash: { after: 'pay' } })).rejects.toThrow(
    /completed before attempt 1 reached .*pay/,
  );
  await expect(agent.send('order', { crash: { at: 'ship' } as never })).rejects.toThrow(/no crash point/);
  expect(() => testAgent({ id: 'a', upstream: 'http://localhost' } as never)).toThrow(/`run` function/);
});

test('an answer starts the next turn with its memory and caller, and a finished task takes none', async () => {
  const agent = hosted(async (task) => {
    if (task.turn === 1) return task.ask('Sure?', { remember: { at: new Date(0) } });
    await task.step('act', () => {});
    return JSON.stringify([task.text, task.memory, task.caller.subject]);
  });
  const asked = await agent.send('delete', { caller: { subject: 'ops' } });
  expect(asked).toMatchObject({ state: 'input-required', message: 'Sure?' });
  const done = await asked.answer('yes', { crash: { after: 'act' } });
  expect(JSON.parse(done.message)).toEqual(['yes', { at: '1970-01-01T00:00:00.000Z' }, 'ops']);
  expect(asked.task.history).toHaveLength(2);
  await expect(done.answer('again')).rejects.toThrow(/takes no more messages/);
});

test('what an agent throws reaches the test, and no update', async () => {
  const error = new Error('secret');
  const result = await hosted(() => Promise.reject(error)).send('go');
  expect(result).toMatchObject({ state: 'failed', error });
  expect(result.updates).toHaveLength(3);
  expect(JSON.stringify(result.updates)).not.toContain('secret');
  expect(() => result.text('report')).toThrow('The failed task has no artifact report. It has: none.');
});

test('a cancel stops an agent that writes flat out, and a deadline one that waits', async () => {
  let cleanedUp = false;
  const busy = hosted(async (task) => {
    try {
      for (;;) await task.artifact('out').write('x');
    } finally {
      cleanedUp = true;
    }
  });
  expect((await busy.send('go', { cancelOn: AbortSignal.timeout(5) })).state).toBe('canceled');
  expect(cleanedUp).toBe(true);

  const slow = hosted(({ signal }) => sleep(60_000, undefined, { signal }), { turnDeadline: '10ms' });
  expect((await slow.send('go')).task.metadata).toEqual({ 'tidemark/reason': 'turn-deadline' });
});

test("an agent sees the caller's earlier and referenced tasks, and nobody else's", async () => {
  const agent = hosted(async (task) => {
    const found = [await task.earlierTasks({ limit: 2 }), await task.referencedTasks()];
    return found.map((tasks) => tasks.map(({ history }) => history?.[0]?.parts[0]?.text).join()).join('|');
  });
  const ids = [];
  for (const text of ['a', 'b', 'c']) ids.push((await agent.send(text, { contextId: 'chat' })).task.id);
  ids.push((await agent.send('d', { contextId: 'chat', caller: { subject: 'other' } })).task.id);
  await agent.send('e');
  expect((await agent.send('f', { contextId: 'chat', referenceTaskIds: ids })).message).toBe('b,c|a,b,c');
});

test('a reply with no task is its own last update', async () => {
  const result = await hosted((task) => task.reply('Hi'), { replies: 'task-or-message' }).send('hello');
  expect(result.message).toBe('Hi');
  expect(result.updates.at(-1)).toMatchObject({ message: { parts: [{ text: 'Hi' }] } });
});

test('the guide shows the test that init writes', () => {
  expect(readFileSync('docs/testing-agents.md', 'utf8')).toContain(
    readFileSync('starter/agent.test.ts', 'utf8'),
  );
});

test("a task and a step's context can be copied, extended and assigned to, like any plain object", async () => {
  const agent = hosted(async (task) => {
    const copy = { ...task };
    expect([copy.history, copy.artifacts]).toEqual([[task.message], []]);
    for (const other of [copy, Object.create(task)]) {
      expect(other.signal).toBe(task.signal);
      expect(other.history).toBe(task.history);
    }
    Object.assign(task, { history: [] });
    expect(task.history).toEqual([]);
    let copied;
    await task.step('look', (context) => void (copied = { ...context }));
    const { signal, ...rest } = copied;
    expect(signal).toBe(task.signal);
    expect(rest).toEqual({ idempotencyKey: expect.stringMatching(/^[0-9a-f]{32}$/), tryNumber: 1 });
    return 'Same';
  });
  expect(await agent.send('go')).toMatchObject({ state: 'completed', message: 'Same' });
});

test('a signal that is first read after its run was stopped has aborted, and says why', async () => {
  let kept;
  const agent = hosted((task) => new Promise(() => (kept = task)), { turnDeadline: '10ms' });
  expect((await agent.send('go')).state).toBe('failed');
  expect([kept.signal.aborted, kept.signal.reason.why]).toEqual([true, 'turn-deadline']);
});
