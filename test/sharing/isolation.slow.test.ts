import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, expect, test } from 'vitest';
import { rpcResult, scratchDir, startStack, until, userMessage, type Stack } from '../support/index.js';

let stack: Stack;
afterEach(() => stack.stop());

const call = (method: string, params: object) => rpcResult(stack.agentUrl('harmful'), method, params);
const post = async (text: string) =>
  (await call('SendMessage', { message: userMessage(text), configuration: { returnImmediately: true } })).task
    .id;
const outcomeOf = (id: string) =>
  until(async () => {
    const { status, metadata } = await call('GetTask', { id });
    return (
      !/SUBMITTED|WORKING/.test(status.state) &&
      (metadata?.['tidemark/reason'] ?? status.message.parts[0].text)
    );
  }, 120_000);

/** Starts healthy tasks, and then a harmful one among them. */
async function beside(harm: string, { workers = 1, healthy = 6, env = {} } = {}) {
  const agents = ['test/sharing/harmful-agent.js'];
  stack = await startStack({
    agents,
    workers,
    env,
    workerArgs: ['--lease', '3s'],
    inProcess: ['edge', 'projector'],
  });
  const file = join(scratchDir(), 'done');
  const ids = await Promise.all(Array.from({ length: healthy }, () => post(`works ${file}`)));
  for (const id of ids) await until(async () => (await call('GetTask', { id })).status.message);
  const others = () => {
    writeFileSync(file, '');
    return Promise.all(ids.map(outcomeOf));
  };
  return { culprit: await post(harm), others };
}

const logged = (taskId: string, words: RegExp) =>
  stack.workers.some(({ logs }) => logs.some((line) => line.taskId === taskId && words.test(line.msg)));

test('an exception from a timer fails its own task, by name, and the worker goes on', async () => {
  const { culprit, others } = await beside('throws');
  expect(await outcomeOf(culprit)).toBe('agent-error');
  expect(new Set(await others())).toEqual(new Set(['attempt 1']));
  expect(logged(culprit, /threw outside/)).toBe(true);
});

test('a task that ends its worker each time is the only one to run out of attempts', async () => {
  const { culprit, others } = await beside('exits');
  for (let death = 0; death < 3; death += 1) {
    await stack.workers.at(-1)!.exited;
    await stack.add('worker', { wait: false });
  }
  expect(await outcomeOf(culprit)).toBe('attempts-exhausted');
  for (const outcome of await others()) expect(outcome).toMatch(/^attempt \d$/);
  expect(logged(culprit, /ended the process/)).toBe(true);
});

test('a blocked event loop loses no lease, and the task that blocks it is named', async () => {
  const { culprit, others } = await beside('blocks', { workers: 2 });
  expect(await outcomeOf(culprit)).toBe('attempt 1');
  expect(new Set(await others())).toEqual(new Set(['attempt 1']));
  expect(logged(culprit, /event loop is blocked/)).toBe(true);
});

test('a true hang ends at its deadline, with its worker', async () => {
  const { culprit } = await beside('hangs', { workers: 2, healthy: 0, env: { DEADLINE: '5s' } });
  expect(await outcomeOf(culprit)).toBe('turn-deadline');
  expect(logged(culprit, /still blocked/)).toBe(true);
});

test("under the image's flags for Node, an agent can hand `process.execArgv` to a thread", async () => {
  stack = await startStack({ agents: ['test/sharing/thread-agent.js'], inProcess: ['edge', 'projector'] });
  const { task } = await rpcResult(stack.agentUrl('threaded'), 'SendMessage', { message: userMessage('Go') });
  expect(task.status.message.parts[0].text).toBe('from a thread');
});
