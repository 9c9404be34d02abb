import { AgentEvent } from '@a2a-js/sdk/server';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { taskIdOf } from '#rules/task';
import { WorkQueue } from '#stores/dispatch';
import { Broker } from '#stores/jetstream';
import { draftCommit, TaskLog } from '#stores/log';
import { createLogger } from '#support/platform';
import { rpcResult, startStack, until, userMessage, type Stack } from '../support/index.js';

const card = { name: 'Limits', description: '' };
let runs = 0;
const counter = { id: 'counter', card, run: () => void (runs += 1) };
const flooder = {
  id: 'flooder',
  card,
  executor: {
    async execute({ taskId, contextId }, bus) {
      const artifact = {
        artifactId: 'out',
        parts: [{ content: { $case: 'text', value: 'x'.repeat(2 ** 22) } }],
      };
      for (let chunk = 0; chunk < 20; chunk += 1)
        bus.publish(AgentEvent.artifactUpdate({ taskId, contextId, artifact } as never));
    },
  },
};

let stack: Stack;
beforeAll(async () => {
  stack = await startStack({ agents: [counter, flooder], projectors: 0, inProcess: true });
});
afterAll(() => stack.stop());

test('a queue entry that carries a first commit which the log lacks is dropped, and runs nothing', async () => {
  const broker = await Broker.connect(
    { natsUrl: [stack.natsUrl], replicas: 1 },
    'test',
    createLogger('test', 'silent'),
  );
  const log = new TaskLog(broker, 'counter');
  const request = {
    message: userMessage('go'),
    key: 'k',
    fingerprint: 'f',
    caller: { subject: 'anonymous' },
  };
  const events = [{ type: 'submitted', contextId: 'c', request }] as never;
  const { data } = draftCommit(taskIdOf('a'.repeat(32)), undefined, { role: 'caller', id: '' }, events);
  await broker.store(`${log.names.work}.${taskIdOf('a'.repeat(32))}.1`, data, {
    'Tidemark-First-Commit': '7',
  });
  await broker.store(`${log.names.work}.${taskIdOf('b'.repeat(32))}.1`, 'no commit', {
    'Tidemark-First-Commit': '8',
  });
  await until(async () => Object.values(await new WorkQueue(log).backlog()).every((count) => count === 0));
  expect([runs, (await log.state()).commits]).toEqual([0, 0]);
  await broker.close();
});

test('an executor that gets 64 MiB ahead of the log fails its task as too-large', async () => {
  const { task } = await rpcResult(stack.agentUrl('flooder'), 'SendMessage', { message: userMessage('go') });
  expect([task.status.state, task.metadata]).toEqual([
    'TASK_STATE_FAILED',
    { 'tidemark/reason': 'too-large' },
  ]);
});
