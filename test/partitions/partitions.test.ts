import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { textOf } from '#public/client';
import { subjectsIn, type Broker } from '#stores/jetstream';
import { pause } from '#support/platform';
import { connect } from '../audit/scripted-log.js';
import {
  rpc,
  rpcResult,
  rpcStream,
  scratchDir,
  startStack,
  until,
  userMessage,
  type Stack,
} from '../support/index.js';
import { spreadOf } from './spread.js';

const card = { name: 'Agent', description: '' };
const runs = new Map<string, number>();
const spread = {
  id: 'spread',
  card,
  async run(task) {
    await task.step('count', () => void runs.set(task.text, (runs.get(task.text) ?? 0) + 1));
    if (task.text.startsWith('ask')) return task.ask('Sure?');
    if (task.text.startsWith('call')) {
      await task.sleep(5);
      const child = await task.call('spread', `child of ${task.text}`);
      return task.artifact('out').write(child.status.state);
    }
    if (!task.text.startsWith('chat')) return task.artifact('out').write(`${task.text.length}`);
    const { turns = 0 } = (await task.context.load()) ?? {};
    await task.context.save({ turns: turns + 1 });
    const earlier = (await task.earlierTasks()).map(({ history }) => textOf(history[0].parts));
    await task.artifact('out').write(`${turns}: ${earlier.join()}`);
  },
};
const began: string[] = [];
let [atOnce, most] = [0, 0];
const limited = {
  id: 'limited',
  card,
  limits: { perContext: 1 },
  run: (task) =>
    task.step('work', async () => {
      began.push(task.text);
      most = Math.max(most, (atOnce += 1));
      await pause(15);
      atOnce -= 1;
    }),
};

let stack: Stack;
let broker: Broker;
beforeAll(async () => {
  stack = await startStack({
    agents: [spread, limited],
    edges: 2,
    workers: 2,
    projectors: 2,
    inProcess: true,
  });
  broker = await connect(stack.natsUrl);
});
afterAll(async () => {
  await broker.close();
  await stack.stop();
});

const raise = (agent: string, count: number) =>
  stack.cli(['provision', agent, '--team', 'all', '--partitions', `${count}`]);
const send = async (text: string, fields = {}, edge = 0) => {
  const message = userMessage(text, { messageId: text, ...fields });
  return (await rpcResult(stack.agentUrl('spread', edge), 'SendMessage', { message })).task;
};
const outputOf = (task) => textOf(task.artifacts[0].parts);
const named = (prefix: string, count: number) => Array.from({ length: count }, (_, at) => `${prefix} ${at}`);
const before = new Map<string, string>();

test('the count is raised twice under load, no task moves, and a retry across a raise makes one task', async () => {
  for (const text of [...named('ask', 6), ...named('old', 6)]) before.set(text, (await send(text)).id);
  await send('chat 0', { contextId: 'talk' });
  await send('yes', { taskId: before.get('ask 0') });

  let raising = true;
  const sent: string[] = [];
  const keepSending = async (lane: number) => {
    for (let at = 0; raising && at < 500; at += 1) {
      const text = `during ${lane} ${at}`;
      sent.push(text);
      const [one, other] = await Promise.all([send(text), pause(at % 30).then(() => send(text, {}, 1))]);
      expect(other.id).toBe(one.id);
      await pause(50);
    }
  };
  const sending = Promise.all([0, 1, 2].map(keepSending));
  const limiting = raise('limited', 4);
  try {
    expect(await raise('spread', 3)).toMatchObject({
      code: 0,
      stderr: expect.stringContaining('3 partitions'),
    });
    expect(await raise('spread', 4)).toMatchObject({ code: 0 });
  } finally {
    raising = false;
  }
  await sending;
  expect(await limiting).toMatchObject({ code: 0 });

  await Promise.all(named('new', 60).map((text) => send(text)));
  for (const text of sent) await send(text, {}, 1);
  for (const [text, id] of before) expect((await send(text, {}, 1)).id).toBe(id);
  expect([...runs].filter(([, count]) => count !== 1)).toEqual([]);
  const parts = await spreadOf(broker, 'spread');
  expect(parts.map((ids) => ids.length > 0)).toEqual([true, true, true, true]);
  expect(parts[0]).toEqual(expect.arrayContaining([...before.values()]));
  expect(parts.flat()).toHaveLength(before.size + 1 + sent.length + 60);
});

test('tasks from before go on, and a key that one of them used stays used', async () => {
  for (const text of named('ask', 6).slice(1)) {
    const task = await send(`answer to ${text}`, { taskId: before.get(text) });
    expect(task.status.state).toBe('TASK_STATE_COMPLETED');
  }
  const { contextId } = await rpcResult(stack.agentUrl('spread'), 'GetTask', { id: before.get('ask 0') });
  const message = userMessage('another', { messageId: 'yes', contextId });
  expect((await rpc(stack.agentUrl('spread'), 'SendMessage', { message })).error?.message).toMatch(/already/);
});

test('a context keeps its order and its memory across partitions', async () => {
  for (let turn = 1; turn < 10; turn += 1) {
    const task = await send(`chat ${turn}`, { contextId: 'talk' }, turn % 2);
    expect(outputOf(task)).toBe(`${turn}: ${named('chat', turn).join()}`);
  }
});

test('sleeps, calls, streams and large commits work in every partition', async () => {
  for (const task of await Promise.all(named('call', 16).map((text) => send(text))))
    expect(outputOf(task)).toBe('TASK_STATE_COMPLETED');
  for (const id of named('large', 6)) {
    const message = userMessage(`${id}${'x'.repeat(600_000)}`, { messageId: id });
    const frames = [];
    for await (const { data } of rpcStream(stack.agentUrl('spread'), 'SendStreamingMessage', { message }))
      frames.push(JSON.stringify(data));
    expect(frames.join()).toContain('600007');
    expect(frames.at(-1)).toContain('TASK_STATE_COMPLETED');
  }
});

test('a limit holds over all partitions, in the order of acceptance', async () => {
  const texts = named('in line', 16);
  for (const text of texts) {
    await rpcResult(stack.agentUrl('limited'), 'SendMessage', {
      message: userMessage(text, { contextId: 'one', messageId: text }),
      configuration: { returnImmediately: true },
    });
  }
  await until(() => began.length === texts.length);
  expect({ began, most }).toEqual({ began: texts, most: 1 });
  expect((await spreadOf(broker, 'limited')).filter((ids) => ids.length > 0).length).toBeGreaterThan(1);
});

test('ListTasks pages through every partition, newest first', async () => {
  const listed: { id: string; status: { timestamp: string } }[] = [];
  let page = { nextPageToken: '', totalSize: 0, tasks: [] };
  do {
    const params = { pageSize: 37, pageToken: page.nextPageToken || undefined, historyLength: 0 };
    page = await rpcResult(stack.agentUrl('spread'), 'ListTasks', params);
    listed.push(...page.tasks);
  } while (page.nextPageToken);
  const all = (await spreadOf(broker, 'spread')).flat();
  expect(listed.map(({ id }) => id).sort()).toEqual(all.sort());
  expect(page.totalSize).toBe(all.length);
  const times = listed.map(({ status }) => status.timestamp);
  expect(times).toEqual([...times].sort().reverse());
});

test("operators' commands cover every partition", async () => {
  const parts = await spreadOf(broker, 'spread');
  const count = `${parts.flat().length.toLocaleString('en')} tasks`;
  const [exported, verified, rebuilt, status, lowered] = await Promise.all([
    stack.cli(['export', '--agent', 'spread']),
    stack.cli(['verify', '--live', '--agent', 'spread']),
    stack.cli(['rebuild', '--agent', 'spread']),
    stack.cli(['status']),
    raise('spread', 2),
  ]);
  expect(exported.stderr).toContain(count);
  expect(verified.stdout).toContain(count);
  expect(rebuilt.stdout).toMatch(/spread~3: rebuilt/);
  expect(status).toMatchObject({ code: 0, stdout: expect.stringContaining('in 4 partitions') });
  expect(lowered).toMatchObject({ code: 2, stderr: expect.stringContaining('cannot fall') });

  const file = join(scratchDir('partitions'), 'spread.ndjson');
  writeFileSync(file, exported.stdout);
  const [restored, checked] = await Promise.all([
    stack.cli(['restore', file]),
    stack.cli(['rebuild', '--check', '--agent', 'spread']),
  ]);
  expect(restored.stdout).toContain(`${parts.flat().length} already there`);
  expect(checked.code).toBe(0);

  expect((await stack.cli(['erase', '--agent', 'spread', '--owner', 'anonymous'])).code).toBe(0);
  expect(JSON.stringify(await rpcResult(stack.agentUrl('spread'), 'ListTasks', {}))).not.toContain('large');
  for (const key of ['spread', 'spread~1', 'spread~2', 'spread~3']) {
    const records = await subjectsIn(broker, `TM_INDEX_${key}`, '>');
    expect(records.filter((subject) => /\.(context|key)\./.test(subject))).toEqual([]);
  }
});
