import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { hasRelease, rpc, rpcResult, scratchDir, startStack, until, userMessage } from '../support/index.js';

const said = (task) => task.status.message?.parts[0].text;
const post = async (url: string, text: string) =>
  (
    await rpcResult(url, 'SendMessage', {
      message: userMessage(text),
      configuration: { returnImmediately: true },
    })
  ).task.id;
const inState = (url: string, id: string, state: string) =>
  until(async () => {
    const { result } = await rpc(url, 'GetTask', { id });
    return result?.status.state === `TASK_STATE_${state}` && result;
  }, 60_000);

test.skipIf(!hasRelease())('a child on a released worker is asked, answered and canceled', async () => {
  const parent = {
    id: 'parent',
    card: { name: 'Parent', description: 'Calls an old agent' },
    async run(task) {
      const child = await task.call('old', task.text);
      return `${said(child)} ${said(await task.call('old', 'yes', { taskId: child.id }))}`;
    },
  };
  const stack = await startStack({ agents: [parent], inProcess: true });
  onTestFinished(() => stack.stop());
  await stack.add('worker', { agents: ['test/calls/old-agent.js'], released: true });
  await stack.serves('old');
  const url = stack.agentUrl('parent');

  expect(said(await inState(url, await post(url, 'ask'), 'COMPLETED'))).toBe('Sure? yes in turn 2');

  const id = await post(url, 'hang');
  const { tasks } = await until(
    async () => (await rpcResult(url, 'GetTask', { id })).metadata?.['tidemark/children'],
  );
  await inState(stack.agentUrl('old'), tasks[0].taskId, 'WORKING');
  await stack.worker(0).stop();
  await rpcResult(url, 'CancelTask', { id });
  await inState(stack.agentUrl('old'), tasks[0].taskId, 'CANCELED');
});

test('a tree has one child for each call, though its edge and its worker are killed half way', async () => {
  const file = join(scratchDir('calls'), 'leaves');
  writeFileSync(file, '');
  const stack = await startStack({
    agents: ['test/calls/relay-agent.js'],
    env: { LEAVES: file },
    inProcess: ['projector'],
  });
  onTestFinished(() => stack.stop());
  const leaves = () => new Set(readFileSync(file, 'utf8').split('\n').filter(Boolean));

  const id = await post(stack.agentUrl('relay'), 'relay 10 relay 20 leaf 1500');
  await until(() => leaves().size > 0, 30_000);
  await Promise.all([stack.edge().kill(), stack.worker().kill()]);
  await Promise.all([stack.add('edge'), stack.add('worker')]);

  const url = stack.agentUrl('relay', 1);
  expect(said(await inState(url, id, 'COMPLETED'))).toBe('200');
  expect(leaves().size).toBe(200);
  expect((await rpcResult(url, 'ListTasks', { pageSize: 1 })).totalSize).toBe(211);
});
