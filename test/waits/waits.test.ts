import { afterAll, beforeAll, expect, test } from 'vitest';
import { rpcResult, rpcStream, startStack, until, userMessage, type Stack } from '../support/index.js';

const scripts = new Map<string, (task) => unknown>();
const card = { name: 'Waits', description: 'Runs the script that its message names' };
const agent = {
  id: 'waits',
  card,
  whileBusy: 'queue',
  concurrency: 1,
  maxAttempts: 1,
  turnDeadline: '2s',
  run: (task) => scripts.get(task.history[0].parts[0].text)!(task),
};

let stack: Stack;
beforeAll(async () => {
  stack = await startStack({ agents: [agent], inProcess: true });
});
afterAll(() => stack.stop());

const call = (method: string, params: object) => rpcResult(stack.agentUrl('waits'), method, params);
const get = (id: string) => call('GetTask', { id });
const ended = (id: string) =>
  until(async () => {
    const task = await get(id);
    return !/SUBMITTED|WORKING/.test(task.status.state) && task;
  });
const waiting = (id: string) => until(async () => (await get(id)).metadata?.['tidemark/waiting']);

function script(run: (task) => unknown) {
  const name = `script ${scripts.size}`;
  scripts.set(name, run);
  return userMessage(name);
}
const post = async (message: object) =>
  (await call('SendMessage', { message, configuration: { returnImmediately: true } })).task.id as string;

test('a stream stays open and exact over a sleep that outlasts the deadline, and another task has the slot', async () => {
  let calls = 0;
  let sleptMs = 0;
  const message = script(async (task) => {
    calls += 1;
    const out = task.artifact('out');
    const began = await task.step('now', () => Date.now());
    await out.write('before ');
    const sleep = task.sleep('2500ms');
    await task.status('Asleep');
    await out.write('during ');
    await sleep;
    sleptMs = Date.now() - began;
    await out.end('after');
  });
  const said: string[] = [];
  for await (const { data } of rpcStream(stack.agentUrl('waits'), 'SendStreamingMessage', { message })) {
    const { artifactUpdate, statusUpdate } = data.result;
    const text = (artifactUpdate?.artifact ?? statusUpdate?.status.message)?.parts[0].text;
    said.push(text ?? statusUpdate?.status.state ?? 'task');
    if (text !== 'during ') continue;
    expect(await waiting(artifactUpdate.taskId)).toEqual([{ for: 'sleep', until: expect.any(String) }]);
    expect((await ended(await post(script(() => 'quick')))).status.state).toBe('TASK_STATE_COMPLETED');
  }
  expect(said).toEqual([
    'task',
    'TASK_STATE_WORKING',
    'before ',
    'Asleep',
    'during ',
    'after',
    'TASK_STATE_COMPLETED',
  ]);
  expect(calls).toBe(2);
  expect(sleptMs).toBeGreaterThanOrEqual(2500);
});

test('a short wait stays in memory', async () => {
  let calls = 0;
  const id = await post(
    script(async (task) => {
      calls += 1;
      for (let round = 0; round < 20; round += 1) await task.sleep(1);
    }),
  );
  expect(await ended(id)).toMatchObject({ status: { state: 'TASK_STATE_COMPLETED' } });
  expect((await get(id)).metadata).toBeUndefined();
  expect(calls).toBe(1);
});

test('a sleeping task outlives its worker, and a cancel needs none and runs none of its code', async () => {
  let unwound = false;
  const short = await post(script((task) => task.sleep('1500ms')));
  const long = await post(script((task) => task.sleep('1y').finally(() => (unwound = true))));
  await Promise.all([waiting(short), waiting(long)]);
  await stack.worker().stop();
  const canceled = await call('CancelTask', { id: long });
  expect([canceled.status.state, canceled.metadata]).toEqual(['TASK_STATE_CANCELED', undefined]);
  await stack.worker().restart();
  expect((await ended(short)).status.state).toBe('TASK_STATE_COMPLETED');
  expect(unwound).toBe(false);
});

test("a failed try's output is withdrawn, and the next has the same key", async () => {
  const keys = new Set();
  const id = await post(
    script(async (task) => {
      const out = task.artifact('out');
      await out.write('start ');
      const work = async ({ idempotencyKey, tryNumber }) => {
        keys.add(idempotencyKey);
        await out.write(`try ${tryNumber}`);
        if (tryNumber < 3) throw new Error('busy');
      };
      await task.step('flaky', work, { retries: 2, backoff: 5 });
    }),
  );
  const { artifacts, status } = await ended(id);
  expect(status.state).toBe('TASK_STATE_COMPLETED');
  expect(artifacts[0].parts.map(({ text }) => text).join('')).toBe('start try 3');
  expect(keys.size).toBe(1);
});

test('messages to a busy task are stored once, and each is taken or starts a turn, in order', async () => {
  const read: string[] = [];
  let open = () => {};
  const gate = new Promise<void>((resolve) => (open = resolve));
  const id = await post(
    script(async (task) => {
      if (task.turn > 1) read.push(task.text);
      await task.step('hold', () => gate);
      if (task.turn % 2) for (const { parts } of await task.takeMessages()) read.push(parts[0].text);
    }),
  );
  const first = userMessage('0', { taskId: id });
  await Promise.all([post(first), post(first)]);
  open();
  const sent = ['0'];
  // These race with the run's return. One that loses finds the task completed, and is refused.
  for (let number = 1; number < 30; number += 1) {
    if (!(await post(userMessage(`${number}`, { taskId: id })).catch(() => false))) break;
    sent.push(`${number}`);
  }
  const { status, history } = await ended(id);
  expect(status.state).toBe('TASK_STATE_COMPLETED');
  expect(read).toEqual(sent);
  expect(history.slice(1).map(({ parts }) => parts[0].text)).toEqual(sent);
});

test("context memory is one owner's, adds up from tasks side by side, and goes with the task that saved it", async () => {
  const inContext = async (contextId: string, run: (task) => unknown) => {
    const { id, status } = await ended(await post({ ...script(run), contextId }));
    return { id, said: status.message?.parts[0].text };
  };
  const load = async (contextId: string) =>
    (await inContext(contextId, async (task) => JSON.stringify((await task.context.load()) ?? null))).said;
  await inContext('notes', (task) => task.context.save({ seen: 1 }));
  const saver = await inContext('notes', (task) => task.context.save({ seen: 2 }));
  await Promise.all(['a', 'b', 'c'].map((item) => inContext('list', (task) => task.context.append([item]))));
  expect([await load('notes'), await load('other')]).toEqual(['{"seen":2}', 'null']);
  expect(JSON.parse(await load('list')).sort()).toEqual(['a', 'b', 'c']);
  expect((await stack.cli(['erase', saver.id, '--agent', 'waits', '--reason', 'Asked for'])).code).toBe(0);
  expect(await load('notes')).toBe('null');
});
