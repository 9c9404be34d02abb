import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { accountConfig } from '#features/teams';
import {
  hasRelease,
  rpcResult,
  startStack,
  until,
  userMessage,
  type Stack,
  type StackOptions,
} from '../support/index.js';
import { startAccounts } from '../teams/accounts.js';

async function deployment(options: StackOptions) {
  const agents = ['test/upgrades/sleepy-agent.js'];
  const stack = await startStack({ agents, env: { TIDEMARK_DRAIN_TIME: '0' }, ...options });
  onTestFinished(() => stack.stop());
  return stack;
}

const call = (stack: Stack, method: string, params: object) =>
  rpcResult(`${stack.edges.findLast(({ running }) => running)!.url}/agents/sleepy`, method, params);
const post = async (stack: Stack, text: string, fields = {}) =>
  (
    await call(stack, 'SendMessage', {
      message: userMessage(text, fields),
      configuration: { returnImmediately: true },
    })
  ).task.id;
const taskWhen = (stack: Stack, id: string, holds: (task) => unknown) =>
  until(async () => {
    const task = await call(stack, 'GetTask', { id });
    return holds(task) && task;
  }, 60_000);
const closingWords = async (stack: Stack, id: string) =>
  (await taskWhen(stack, id, ({ status }) => !/SUBMITTED|WORKING/.test(status.state))).status.message.parts[0]
    .text;
const says = (role, words: RegExp) => until(() => role.logs.some(({ msg }) => words.test(msg)), 30_000);

describe.skipIf(!hasRelease())('format 2', () => {
  it('keeps a sleeping task from a released worker, which takes over any other', async () => {
    const stack = await deployment({ inProcess: ['edge', 'projector'] });
    const old = await stack.add('worker', { released: true });
    await old.stop();
    const [sleeper, worker] = [await post(stack, 'sleep'), await post(stack, 'work')];
    await taskWhen(stack, sleeper, ({ metadata }) => metadata?.['tidemark/waiting']);
    await taskWhen(stack, worker, ({ status }) => status.message);
    await stack.worker().kill();
    await old.restart();
    expect(await closingWords(stack, worker)).toBe('released 1');
    await stack.worker().restart();
    expect(await closingWords(stack, sleeper)).toBe('new 1');
    expect(old.logs.filter(({ msg }) => /cannot take/.test(msg))).toEqual([]);
  });

  it('waits for a released platform to be upgraded, which then opens all that was stored', async () => {
    const stack = await deployment({ workers: 0, released: ['edge', 'projector'] });
    const old = await stack.add('worker', { released: true });
    await stack.serves('sleepy');
    const asked = await post(stack, 'ask');
    await closingWords(stack, asked);
    await old.stop();
    const worker = await stack.add('worker');
    const sleeper = await post(stack, 'sleep');
    await says(worker, /needs commit format 2\. Upgrade every edge/);
    expect(await closingWords(stack, await post(stack, 'plain'))).toBe('new 1');
    await until(
      async () => (await call(stack, 'ListTasks', { status: 'TASK_STATE_COMPLETED' })).totalSize === 1,
    );

    await Promise.all([stack.edge().stop(), stack.projector().stop()]);
    await Promise.all(
      ['edge', 'projector'].map((role) => stack.add(role as never, { released: false, inProcess: true })),
    );
    expect(await closingWords(stack, sleeper)).toBe('new 1');
    expect(await closingWords(stack, await post(stack, 'yes', { taskId: asked }))).toBe('new 1');
    expect(await stack.cli(['rebuild', '--agent', 'sleepy', '--check'])).toMatchObject({ code: 0 });
  });
});

it("a team's permissions from the release do all that they did, and a sleep names the command for new ones", async () => {
  const current = accountConfig('search', ['sleepy'], 'TIDEMARK');
  const { nats, dataDir, urlAs } = await startAccounts(
    current.replace(/^.*(TM_WAKE_|\.wake\.|\.roll").*\n/gm, ''),
  );
  onTestFinished(() => nats.kill());
  const stack = await deployment({
    natsUrl: urlAs('platform'),
    workers: 0,
    inProcess: ['edge', 'projector'],
  });
  expect((await stack.cli(['provision', 'sleepy', '--team', 'search'])).code).toBe(0);
  const worker = await stack.add('worker', { env: { NATS_URL: urlAs('search') } });
  await stack.serves('sleepy');
  expect(await closingWords(stack, await post(stack, 'plain'))).toBe('new 1');

  const sleeper = await post(stack, 'sleep');
  await says(worker, /tidemark provision sleepy/);
  writeFileSync(join(dataDir, 'search.conf'), current);
  process.kill(nats.pid, 'SIGHUP');
  expect(await closingWords(stack, sleeper)).toBe('new 1');
});
