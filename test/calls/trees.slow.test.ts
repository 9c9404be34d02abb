import { afterAll, beforeAll, expect, test } from 'vitest';
import { SECRET, writeKeys } from '../protocol/support/keys.js';
import { rpc, rpcResult, startStack, until, userMessage, type Stack } from '../support/index.js';

const seen = new Map<string, { caller: object; traceparent: string }>();
const card = { name: 'Chain', description: 'Calls the first agent in its message with the rest' };
async function run(task) {
  seen.set(task.id, { caller: task.caller, traceparent: task.traceparent });
  const [next, ...rest] = task.text.split(' ');
  if (next === 'wait') return task.sleep('1d');
  if (rest.length === 0) return next;
  return task.call(next, rest.join(' ')).then(said, ({ reason }) => reason);
}
const said = (task) => task.status.message.parts[0].text;

let stack: Stack;
beforeAll(async () => {
  const keys = writeKeys({
    ada: { roles: ['operator'] },
    bob: { agents: ['front', 'middle'] },
    eve: { roles: ['auditor'], agents: ['front'] },
  });
  const agents = ['front', 'middle', 'back'].map((id) => ({ id, card, run }));
  stack = await startStack({
    agents,
    inProcess: true,
    edgeArgs: ['--api-keys', keys],
    env: { TIDEMARK_SECRET: SECRET },
  });
});
afterAll(() => stack.stop());

const as = (key: string, headers = {}) => ({ headers: { 'X-API-Key': key, ...headers } });
const send = async (key: string, text: string, { headers = {}, returnImmediately = false } = {}) =>
  (
    await rpcResult(
      stack.agentUrl('front'),
      'SendMessage',
      { message: userMessage(text), configuration: { returnImmediately } },
      as(key, headers),
    )
  ).task;
const get = (agent: string, id: string) =>
  rpc(stack.agentUrl(agent), 'GetTask', { id }, as('ada')).then(({ result }) => result);
const childOf = (agent: string, id: string) =>
  until(async () => (await get(agent, id))?.metadata?.['tidemark/children']?.tasks[0].taskId);
const history = async (key: string, path: string) =>
  (await fetch(`${stack.edge().url}/history/agents/${path}`, as(key))).json();

test("a descendant is its owner's, in one trace, with none of their roles", async () => {
  const traceparent = `00-${'ab'.repeat(16)}-${'cd'.repeat(8)}-01`;
  const { id } = await send('ada', 'middle back done', { headers: { traceparent } });
  const leaf = await childOf('middle', await childOf('front', id));
  expect(seen.get(id)?.caller).toEqual({ subject: 'ada', roles: ['operator'] });
  expect(seen.get(leaf)).toEqual({ caller: { subject: 'ada' }, traceparent });
});

test('an owner reaches only the agents that they are granted, at any depth, and can list their children', async () => {
  expect(said(await send('bob', 'back done'))).toBe('forbidden');
  expect(said(await send('bob', 'middle back done'))).toBe('forbidden');
  const { tasks } = await rpcResult(stack.agentUrl('middle'), 'ListTasks', {}, as('bob'));
  expect(tasks.map(({ metadata }) => metadata['tidemark/parent'].agent)).toEqual(['front']);
});

test('history draws the tree, and hides the agents that its reader is not granted', async () => {
  const { id } = await send('ada', 'middle back done');
  const child = await childOf('front', id);
  const { stdout } = await stack.cli(['history', id, '--tree', '--url', stack.edge().url, '--token', 'ada']);
  expect(stdout).toMatch(
    new RegExp(
      `^front +${id} +completed .*\n└─ middle +${child} +completed +\\+.*\n   └─ back .* completed `,
      'm',
    ),
  );
  expect(await history('eve', `front/tasks/${id}/children`)).toMatchObject({ children: [], hidden: 1 });
  const events = (await history('ada', `front/tasks/${id}/events`)).entries.map(({ event }) => event);
  expect(events).toContainEqual({ type: 'called', agent: 'middle', taskId: child });
  expect(events).toContainEqual(
    expect.objectContaining({ type: 'arrived', taskId: child, state: 'TASK_STATE_COMPLETED' }),
  );
});

test('erasing a parent cancels its descendants and says that they remain, and can then take them too', async () => {
  const { id } = await send('ada', 'middle back wait', { returnImmediately: true });
  const leaf = await childOf('middle', await childOf('front', id));
  await until(() => seen.has(leaf));
  expect((await stack.cli(['erase', id])).stderr).toMatch(/leaves 2 descendants/);
  await until(async () => (await get('back', leaf)).status.state === 'TASK_STATE_CANCELED');
  expect((await stack.cli(['erase', id, '--descendants'])).stdout).toContain(`back ${leaf} erased`);
  expect(JSON.stringify(await get('back', leaf))).not.toContain('wait');
});
