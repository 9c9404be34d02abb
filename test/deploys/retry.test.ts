import { afterAll, beforeAll, expect, test } from 'vitest';
import { State } from '#rules/protocol';
import { writeKeys } from '../protocol/support/keys.js';
import { collect, rpcStream, startStack, until, userMessage, type Stack } from '../support/index.js';
import { callerOf, shop } from './shop.js';

const SECRET = 'carrier password rejected';
let carrierIsUp = false;
const effects: { step: string; key: string; order: string }[] = [];

const agent = shop('1', async (task) => {
  const out = task.artifact('out');
  for (const step of ['charge', 'ship']) {
    await task.step(step, async ({ idempotencyKey: key }) => {
      effects.push({ step, key, order: task.text });
      await out.write(`${step} `);
      if (step === 'ship' && !carrierIsUp) throw new RangeError(SECRET);
    });
  }
  await out.end(`for ${task.caller.subject}`);
});

let stack: Stack;
const [ann, bob, olga, audrey] = ['ann', 'bob', 'olga', 'audrey'].map((key) => callerOf(() => stack, key));

beforeAll(async () => {
  const keys = writeKeys({ ann: {}, bob: {}, olga: { roles: ['operator'] }, audrey: { roles: ['auditor'] } });
  stack = await startStack({ agents: [agent], inProcess: true, edgeArgs: ['--api-keys', keys] });
});
afterAll(() => stack.stop());

const cli = (token: string, ...args: string[]) =>
  stack.cli([...args, '--url', stack.edge().url, '--token', token]);
const retry = (caller, id: string, body = {}) =>
  caller.request(`/agents/shop/tasks/${id}/retry`, { method: 'POST', body: JSON.stringify(body) });
const keysOf = (order: string, step: string) =>
  effects.filter((effect) => effect.order === order && effect.step === step).map(({ key }) => key);

async function failedOrder(order: string, caller = ann): Promise<string> {
  carrierIsUp = false;
  const id = await caller.post(order);
  expect((await caller.ended(id)).status.state).toBe(State.failed);
  carrierIsUp = true;
  return id;
}

test('auditors see an error and its stack, its caller never does, and erasure removes it', async () => {
  carrierIsUp = false;
  const [message, headers] = [userMessage('why'), { authorization: 'Bearer ann' }];
  const frames = await collect(
    rpcStream(stack.agentUrl('shop'), 'SendStreamingMessage', { message }, { headers }),
  );
  const { id } = frames[0].data.result.task;
  const fault = { name: 'RangeError', message: SECRET, stack: expect.stringContaining('retry.test.ts') };
  expect((await audrey.events(id)).flatMap((event) => event.fault ?? [])).toEqual([fault, fault]);
  expect((await cli('audrey', 'history', id)).stdout).toMatch(
    /\| RangeError: carrier password rejected\n +\| at /,
  );

  const paths = ['', '?generation=4', '/events', '/summary'].map(
    (end) => `/history/agents/shop/tasks/${id}${end}`,
  );
  const answers = await Promise.all([...paths, '/history/tasks'].map((path) => ann.request(path)));
  expect(answers.map(({ status }) => status)).toEqual([200, 200, 200, 200, 200]);
  expect(JSON.stringify([frames, answers, await ann.get(id), await ann.call('ListTasks', {})])).not.toContain(
    'carrier',
  );

  expect((await stack.cli(['erase', '--agent', 'shop', '--task', id, '--reason', 'asked'])).code).toBe(0);
  expect(JSON.stringify(await audrey.events(id))).not.toContain('carrier');
  expect((await retry(ann, id)).error.message).toContain('has been erased');
});

test("an operator's retry is the owner's task, is made once, and runs only the failed step, under its key", async () => {
  const id = await failedOrder('once');
  const answers = await Promise.all([1, 2, 3].map(() => retry(olga, id)));
  expect(answers.filter(({ created }) => created)).toHaveLength(1);
  const { stdout, code } = await cli('ann', 'retry', id);
  expect([stdout.trim(), code]).toEqual(['charge ship for ann', 0]);

  const [old, task] = await Promise.all([ann.get(id), ann.get(answers[0].task.id)]);
  expect(task).toMatchObject({ contextId: old.contextId, metadata: { 'tidemark/retryOf': id } });
  const [key] = keysOf('once', 'ship');
  expect([keysOf('once', 'charge').length, keysOf('once', 'ship')]).toEqual([1, [key, key]]);
  const { entries } = await audrey.request(`/history/agents/shop/tasks/${task.id}/events`);
  expect(entries.find(({ event }) => event.type === 'retried')).toMatchObject({
    actor: { id: 'olga' },
    event: { of: id },
  });
});

test('from a step, that step and the later ones run under new keys', async () => {
  const { task } = await retry(ann, await failedOrder('again'), { from: 'charge' });
  const { artifacts } = await ann.ended(task.id);
  expect(artifacts[0].parts.map(({ text }) => text).join('')).toBe('charge ship for ann');
  expect(['charge', 'ship'].map((step) => new Set(keysOf('again', step)).size)).toEqual([2, 2]);
});

test('a stranger, an auditor and a mistyped request are refused', async () => {
  const id = await failedOrder('refused');
  const answers = [
    retry(bob, id),
    retry(audrey, id),
    retry(ann, id, { form: 'ship' }),
    retry(ann, id, { from: 'x' }),
  ];
  expect((await Promise.all(answers)).map(({ status }) => status)).toEqual([404, 403, 400, 400]);
});

test('a filter retries each task that it finds, once', async () => {
  const ids = [await failedOrder('night 1', bob), await failedOrder('night 2', bob)];
  const run = () => cli('olga', 'retry', '--state', 'failed', '--since', '1h', '--owner', 'bob', '--json');
  for (const created of [true, false]) {
    const lines = (await run()).stdout.trim().split('\n');
    expect(lines.map((line) => JSON.parse(line))).toMatchObject(ids.map((id) => ({ id, created })));
  }
  await until(() => keysOf('night 2', 'ship').length === 2);
});

test('a full queue refuses a new retry and stores nothing of it, but answers one that was made before', async () => {
  const [made, refused] = [await failedOrder('made'), await failedOrder('later')];
  const { task } = await retry(ann, made);
  await ann.ended(task.id);
  await stack.worker().stop();
  const edge = await stack.add('edge', { args: ['--max-waiting', '1'] });
  await ann.post('fills the queue');
  await until(
    async () => JSON.parse((await stack.cli(['status', '--json'])).stdout).agents[0].backlog.waiting,
  );
  const retryThere = (id: string, ...args: string[]) =>
    stack.cli(['retry', id, '--url', edge.url, '--token', 'ann', '--json', '--detach', ...args]);

  const full = await retryThere(refused, '--retry-for', '0s');
  expect([full.code, full.stdout, full.stderr]).toEqual([1, '', expect.stringContaining('queue is full')]);
  expect(JSON.parse((await retryThere(made)).stdout)).toMatchObject({
    task: { id: task.id },
    created: false,
  });

  await stack.worker().restart();
  expect(JSON.parse((await retryThere(refused, '--retry-for', '30s')).stdout).created).toBe(true);
});
