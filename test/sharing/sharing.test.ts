import { afterAll, beforeAll, expect, test } from 'vitest';
import { WorkQueue } from '#stores/dispatch';
import { Broker, streamInfo, subjectsIn } from '#stores/jetstream';
import { TaskLog } from '#stores/log';
import { createLogger } from '#support/platform';
import { writeKeys } from '../protocol/support/keys.js';
import { rpc, rpcResult, startStack, until, userMessage, type Stack } from '../support/index.js';

/** Each task runs until the test ends it. */
const started: string[] = [];
const running = new Map<string, () => void>();
const agent = (id: string, options: object) => ({
  id,
  card: { name: id, description: '' },
  ...options,
  async run(task) {
    await task.step('work', async () => {
      started.push(task.text);
      await new Promise<void>((resolve) => running.set(task.text, resolve));
    });
    if (task.text.endsWith('sleeps')) await task.sleep('1h');
    if (task.text.endsWith('asks')) await task.ask('Yes?');
  },
});
const agents = [
  agent('fair', { concurrency: 1 }),
  agent('owners', { limits: { perOwner: 2 } }),
  agent('chats', { limits: { perContext: 1 } }),
  agent('crowded', { concurrency: 1, limits: { perContext: 1 } }),
];

let stack: Stack;
let broker: Broker;
beforeAll(async () => {
  stack = await startStack({
    agents,
    workers: 2,
    inProcess: true,
    edgeArgs: ['--max-waiting', '20', '--api-keys', writeKeys({ ann: {}, bob: {} })],
  });
  broker = await Broker.connect(
    { natsUrl: [stack.natsUrl], replicas: 1 },
    'test',
    createLogger('test', 'silent'),
  );
});
afterAll(async () => {
  await broker.close();
  await stack.stop();
});

const inLines = (id: string) => new WorkQueue(new TaskLog(broker, id)).inLines();
const wakeEntries = (id: string) => subjectsIn(broker, `TM_WAKE_${id}`, '>');

const as = (owner: string) => ({ headers: { 'X-API-Key': owner } });
const send = (id: string, text: string, fields = {}, edge = 0) =>
  rpc(
    stack.agentUrl(id, edge),
    'SendMessage',
    { message: userMessage(text, fields), configuration: { returnImmediately: true } },
    as(text.split(' ')[0]),
  );
const startedOf = (pattern: RegExp) => started.filter((text) => pattern.test(text));
async function finish(text: string) {
  (await until(() => running.get(text)))();
  running.delete(text);
}

test("one owner's backlog neither holds up another's task nor uses up the queue for it", async () => {
  const answers = [];
  for (let number = 0; number < 24; number += 1) answers.push(await send('fair', `ann fair ${number}`));
  expect(answers.at(-1).error.message).toMatch(/queue is full/);
  const { task } = (await send('fair', 'bob fair')).result;
  expect(task.status.state).toBe('TASK_STATE_SUBMITTED');
  await until(async () => (await wakeEntries('fair')).length > 0);
  expect(await wakeEntries('fair')).toEqual([expect.stringContaining(`.ahead.${task.id}.`)]);
  for (let freed = 0; !started.includes('bob fair'); freed += 1) {
    const count = started.length;
    await finish(startedOf(/ann fair/)[freed]);
    await until(() => started.length > count);
  }
  expect(startedOf(/ann fair/).length).toBeLessThanOrEqual(9);
});

test("tasks that a limit holds back do not keep their owner's next one behind a flood", async () => {
  await stack.add('edge', { args: ['--max-waiting', '1000'] });
  const post = (text: string, contextId?: string) => send('crowded', text, { contextId }, 1);
  await post('bob busy sleeps', 'busy');
  await finish('bob busy sleeps');
  for (const text of ['bob held 1', 'bob held 2']) await post(text, 'busy');
  await until(async () => (await subjectsIn(broker, 'TM_WORK_crowded', '>')).length === 0);
  for (let number = 0; number < 80; number += 1) await post(`ann flood ${number}`);
  await post('bob elsewhere');
  for (let freed = 0; !started.includes('bob elsewhere'); freed += 1) {
    const count = started.length;
    await finish(startedOf(/ann flood/)[freed]);
    await until(() => started.length > count);
    // A list waits for the projector, so the count below does not depend on its speed.
    await rpcResult(stack.agentUrl('crowded'), 'ListTasks', { pageSize: 1 }, as('ann'));
  }
  expect(startedOf(/ann flood/).length).toBeLessThanOrEqual(40);
  expect(startedOf(/bob held/)).toEqual([]);
});

test("perOwner holds over both workers, and a task that waits frees its owner's slot", async () => {
  for (const text of ['ann owner 1 sleeps', 'ann owner 2']) await send('owners', text);
  await until(() => startedOf(/ann owner/).length === 2);
  for (const text of ['ann owner 3', 'ann owner 4', 'bob owner']) await send('owners', text);
  await until(async () => started.includes('bob owner') && (await inLines('owners')) === 2);
  expect(startedOf(/ann owner/)).toHaveLength(2);
  await finish('ann owner 1 sleeps');
  await until(async () => startedOf(/ann owner/).length > 2 && (await inLines('owners')) === 1, 5000);
  expect(startedOf(/ann owner/)).toHaveLength(3);
  await finish('ann owner 2');
  await until(() => startedOf(/ann owner/).length === 4, 5000);
});

test('tasks of one context start one at a time in order; a sleep keeps its place, and a question or a cancel frees it', async () => {
  const texts = ['ann chat 1', 'ann chat 2 sleeps', 'ann chat 3', 'ann chat 4 asks', 'ann chat 5'];
  const ids: string[] = [];
  for (const text of texts) ids.push((await send('chats', text, { contextId: 'chat' })).result.task.id);
  const call = (method: string, id: string) => rpcResult(stack.agentUrl('chats'), method, { id }, as('ann'));
  await call('CancelTask', ids[2]);
  await finish(texts[0]);
  await finish(texts[1]);
  await until(async () => (await call('GetTask', ids[1])).metadata?.['tidemark/waiting']);
  await send('chats', 'bob chat', { contextId: 'chat' });
  await finish('bob chat');
  expect(startedOf(/ann chat/)).toEqual(texts.slice(0, 2));
  await call('CancelTask', ids[1]);
  await finish(texts[3]);
  await finish(texts[4]);
  expect(startedOf(/ann chat/)).toEqual(texts.toSpliced(2, 1));
});

test('the queue entry of a task that has ended takes no place, and does not wait for one', async () => {
  const call = (method: string, id: string) => rpcResult(stack.agentUrl('chats'), method, { id }, as('ann'));
  const post = async (text: string, contextId: string) =>
    (await send('chats', text, { contextId })).result.task.id;
  const gates = () => subjectsIn(broker, 'TM_INDEX_chats', 'tm.chats.index.gate.*');
  const holder = await post('ann holder sleeps', 'busy');
  await finish('ann holder sleeps');
  await until(async () => (await call('GetTask', holder)).metadata?.['tidemark/waiting']);
  await Promise.all([stack.worker(0).stop(), stack.worker(1).stop()]);
  const before = await gates();
  for (const contextId of ['busy', 'free']) await call('CancelTask', await post('ann late', contextId));

  await stack.add('worker');
  await until(async () => (await streamInfo(broker, 'TM_WORK_chats')).state.messages === 0);
  expect(before).not.toEqual([]);
  expect(await gates()).toEqual(before);
  expect(startedOf(/ann late/)).toEqual([]);
});
