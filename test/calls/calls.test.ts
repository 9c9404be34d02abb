import { Message } from '@a2a-js/sdk';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { provision, setRetired } from '#features/teams';
import { Broker, streamInfo, updateStream } from '#stores/jetstream';
import { createLogger } from '#support/platform';
import { rpc, rpcResult, startStack, until, userMessage, type Stack } from '../support/index.js';

/** Each agent runs the script that its first message names. */
const scripts = new Map<string, (task) => unknown>();
const card = { name: 'Scripts', description: 'Runs a script' };
const run = (task) => scripts.get(task.history[0].parts[0].text)!(task);
const executor = {
  async execute({ context, contextId }, bus) {
    const parts = [{ text: `called by ${context.user.parent.agent}` }];
    bus.publish({
      kind: 'message',
      data: Message.fromJSON({ messageId: 'reply', role: 'ROLE_AGENT', contextId, parts }),
    });
    bus.finished();
  },
  cancelTask: async () => {},
};
const agents = [
  { id: 'planner', card, run, concurrency: 1 },
  { id: 'helper', card, run, cancelWhenUnwatched: '200ms' },
  { id: 'foreign', card, run },
  { id: 'executor', card, executor, replies: 'task-or-message' },
];

let stack: Stack;
let broker: Broker;
beforeAll(async () => {
  stack = await startStack({ agents, inProcess: true, edgeArgs: ['--max-waiting', '20'] });
  broker = await Broker.connect(
    { natsUrl: [stack.natsUrl], replicas: 1 },
    'test',
    createLogger('test', 'silent'),
  );
  await provision(broker, 'foreign', { team: 'others' });
});
afterAll(async () => {
  await broker.close();
  await stack.stop();
});

function script(body: (task) => unknown): string {
  scripts.set(`script ${scripts.size}`, body);
  return `script ${scripts.size - 1}`;
}
const send = async (text: string, fields = {}, returnImmediately = false) =>
  (
    await rpcResult(stack.agentUrl('planner'), 'SendMessage', {
      message: userMessage(text, fields),
      configuration: { returnImmediately },
    })
  ).task;
const get = (agent: string, id: string) => rpcResult(stack.agentUrl(agent), 'GetTask', { id });
const said = (task) => task.status.message?.parts[0].text;
const reasonOf = (error) => error.reason;
const inState = (agent: string, id: string, state: string) =>
  until(async () => {
    const { result } = await rpc(stack.agentUrl(agent), 'GetTask', { id });
    return result?.status.state === `TASK_STATE_${state}` && result;
  });
const childrenOf = (agent: string, id: string, count: number) =>
  until(async () => {
    const { result } = await rpc(stack.agentUrl(agent), 'GetTask', { id });
    const children = result?.metadata?.['tidemark/children'];
    return children?.count === count && children.tasks.map(({ taskId }) => taskId);
  });
const forever = script((task) => task.sleep('1d'));

test('a parent at concurrency 1 calls its own agent more often than the queue has places, and each child runs once', async () => {
  const ran: string[] = [];
  const leaf = script((task) => void ran.push(task.id));
  const task = await send(
    script(async (parent) => {
      const children = await Promise.all(Array.from({ length: 50 }, () => parent.call('planner', leaf)));
      return `${children.filter(({ status }) => status.state === 'TASK_STATE_COMPLETED').length}`;
    }),
  );
  expect(said(task)).toBe('50');
  expect(ran.toSorted()).toEqual((await childrenOf('planner', task.id, 50)).toSorted());
  expect((await get('planner', ran[0]!)).metadata['tidemark/parent']).toEqual({
    agent: 'planner',
    taskId: task.id,
  });
});

test("a child's question goes up to the user, and the answer down, though no client watches the child", async () => {
  const asker = script(async (task) => {
    if (task.turn === 2) return `${task.text} for ${task.parent.agent}`;
    await task.step('think', () => new Promise((resolve) => setTimeout(resolve, 500)));
    return task.ask('Sure?');
  });
  const asked = await send(
    script(async (task) => {
      if (task.turn === 2) return said(await task.call('helper', task.text, { taskId: task.memory }));
      const child = await task.call('helper', asker);
      return task.ask(said(child), { remember: child.id });
    }),
  );
  expect(said(asked)).toBe('Sure?');
  expect(said(await send('Yes', { taskId: asked.id }))).toBe('Yes for planner');
});

test('canceling a parent cancels its descendants, but for a detached one', async () => {
  const middle = script((task) => task.call('planner', forever));
  const { id } = await send(
    script((task) =>
      Promise.all([task.call('helper', middle), task.call('planner', forever, { detached: true })]),
    ),
    {},
    true,
  );
  const [child, detached] = await childrenOf('planner', id, 2);
  const [grandchild] = await childrenOf('helper', child, 1);
  await inState('planner', grandchild, 'WORKING');
  await rpcResult(stack.agentUrl('planner'), 'CancelTask', { id });
  expect((await inState('planner', grandchild, 'CANCELED')).metadata['tidemark/reason']).toBe('parent-ended');
  await inState('planner', detached, 'WORKING');
});

test('a parent that ends at once still starts its detached call, and leaves no other running', async () => {
  const quick = script(() => 'done');
  const { id } = await send(
    script((task) => {
      void task.call('helper', quick, { detached: true });
      void task.call('helper', forever);
    }),
  );
  const [detached, other] = await childrenOf('planner', id, 2);
  await inState('helper', detached, 'COMPLETED');
  await inState('helper', other, 'CANCELED');
});

test('a call that times out cancels its child while the parent goes on', async () => {
  const task = await send(
    script(async (parent) =>
      parent.ask(
        await parent
          .call('helper', forever, { timeout: 100 })
          .catch(({ reason, taskId }) => `${reason} ${taskId}`),
      ),
    ),
  );
  const [reason, child] = said(task).split(' ');
  expect(reason).toBe('timeout');
  expect((await inState('helper', child, 'CANCELED')).metadata['tidemark/reason']).toBe('call-abandoned');
});

test('the callee decides who may call it', async () => {
  const ok = script(() => 'ok');
  const attempt = (agent: string, content: unknown = ok) =>
    send(script((task) => task.call(agent, content).then(said, reasonOf))).then(said);
  expect(await attempt('nobody')).toBe('unknown-agent');
  expect(await attempt('no.such.*')).toBe('unknown-agent');
  expect(await attempt('helper', { raw: 'AA==', mediaType: 'image/png' })).toBe('input-mode');
  expect(await attempt('foreign')).toBe('forbidden');
  await provision(broker, 'foreign', { callers: ['planner'] });
  await until(async () => (await attempt('foreign')) === 'ok');
  await setRetired(broker, 'foreign', true);
  await until(async () => (await attempt('foreign')) === 'retired');
});

test("an executor's bare reply comes back as a completed task, until its storage is full", async () => {
  const calling = script((task) => task.call('executor', 'hello').then(said, reasonOf));
  expect(said(await send(calling))).toBe('called by planner');
  const { config, state } = await streamInfo(broker, 'TM_LOG_executor');
  await updateStream(broker, { ...config, max_bytes: state.bytes + 10 });
  expect(said(await send(calling))).toBe('quota');
});

test("a client cannot start a task in a call's context", async () => {
  const message = userMessage('hello', { contextId: 'tidemark/call/planner/x' });
  expect((await rpc(stack.agentUrl('helper'), 'SendMessage', { message })).error.message).toMatch(
    /between agents/,
  );
});

test('a parent that calls its own agent from inside a step lends the child its only slot', async () => {
  const child = script(() => 'from the child');
  const parent = script((task) => task.step('ask', async () => said(await task.call('planner', child))));
  expect(said(await send(parent))).toBe('from the child');
});

test('a parent that ends after its children leaves the outbox nothing to do for them, in a rebuild either', async () => {
  const queued: string[] = [];
  const stop = broker.subscribe('tm.planner.wake.calls.>', ({ subject }) => void queued.push(subject));
  const leaf = script(() => 'done');
  const parent = await send(script(async (task) => (await task.call('planner', leaf)).id));
  const entries = async (concern: string, id: string) => {
    // Its answer comes behind all that the server has already passed on.
    await streamInfo(broker, 'TM_WAKE_planner');
    return new Set(queued.filter((subject) => subject.includes(`.${concern}.${id}.`))).size;
  };
  await rpcResult(stack.agentUrl('planner'), 'ListTasks', {});
  expect(await entries('children', parent.id)).toBe(1);

  queued.length = 0;
  expect((await stack.cli(['rebuild', '--agent', 'planner'])).code).toBe(0);
  expect([await entries('parent', said(parent)), await entries('children', parent.id)]).toEqual([1, 0]);
  stop();
});
