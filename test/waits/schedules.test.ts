import { afterAll, beforeAll, expect, test } from 'vitest';
import { fireDue } from '#features/schedules';
import { agentLog } from '#stores/log';
import { createLogger } from '#support/platform';
import { hostedAgent } from '../../apps/worker/src/agent-definition.js';
import { connect, newAgent } from '../audit/scripted-log.js';
import { startStack, until, type Stack } from '../support/index.js';

const card = { name: 'Clock', description: 'Runs on schedules' };
const everySecond = (name: string) => ({ name, cron: '* * * * * *', message: name, owner: 'ops' });
const runs: { name: string; at: string; id: string; caller: object; now: number }[] = [];
const agent = {
  id: 'clock',
  card,
  schedules: [everySecond('quick'), everySecond('stuck')],
  async run(task) {
    runs.push({
      ...task.message.metadata['tidemark/schedule'],
      id: task.id,
      caller: task.caller,
      now: Date.now(),
    });
    if (task.text === 'stuck') await task.waitFor('never');
  },
};
const runsOf = (wanted: string) => runs.filter(({ name }) => name === wanted);

let stack: Stack;
beforeAll(async () => {
  stack = await startStack({ agents: [agent], edges: 2, inProcess: true });
});
afterAll(() => stack.stop());

const listed = async () =>
  ((await (await fetch(new URL('/agents', stack.agentUrl('clock')))).json()) as any).agents[0].schedules;

test('two edges make one task of each firing, skip while it is unfinished, and stop with a deploy', async () => {
  await until(() => runsOf('quick').length >= 2);
  const stuck = await until(async () =>
    (await listed()).find(({ name, skippedAt }) => name === 'stuck' && skippedAt),
  );
  expect(runsOf('stuck')).toMatchObject([
    { id: stuck.lastTaskId, at: stuck.lastAt, caller: { subject: 'ops' } },
  ]);
  expect(new Set(runsOf('quick').map(({ at }) => at)).size).toBe(runsOf('quick').length);
  expect(runs.filter(({ at, now }) => now < Date.parse(at))).toEqual([]);

  await stack.worker().stop();
  await stack.add('worker', { agents: [{ ...agent, schedules: [everySecond('new')] }] });
  const [first] = await until(() => runsOf('new').length >= 2 && runsOf('new'));
  expect(runsOf('quick').filter(({ at }) => at > first.at)).toEqual([]);
  expect((await stack.cli(['status'])).stdout).toMatch(/new +clock +\* \* \* \* \* \* +UTC +20\d\d-/);
});

test('a firing whose edge died is made by another, and downtime leaves only the latest', async () => {
  const broker = await connect(stack.natsUrl);
  const log = agentLog(await newAgent(broker, 'by-hand'));
  const schedules = [{ name: 'hourly', cron: '0 * * * *', timezone: 'UTC', message: 'Go', owner: 'ops' }];
  const made: string[] = [];
  const tasks = {
    isUnfinished: async () => false,
    submit: async ({ at }) => void made.push(at.slice(11, 16)),
  };
  const at = (time: string) => Date.parse(`2026-01-01T${time}Z`);
  const settle = async (time: string) => {
    while ((await fireDue(log, schedules, tasks, at(time))) <= at(time));
  };
  await settle('00:30');
  const dying = { ...tasks, submit: () => Promise.reject(new Error('killed')) };
  await expect(fireDue(log, schedules, dying, at('01:00'))).rejects.toThrow('killed');
  await settle('01:01');
  await settle('09:30');
  await fireDue(log, [], tasks, at('09:40'));
  await settle('15:30');
  expect(made).toEqual(['01:00', '09:00']);
  await broker.close();
});

test.each([
  [{ cron: '61 * * * *' }, /schedule "digest".*61/],
  [{ cron: '09:00' }, /schedule "digest".*cron expression/],
  [{ cron: '0 0 30 2 *' }, /schedule "digest".*never/],
  [{ timezone: 'Europe/Bern' }, /schedule "digest".*Europe\/Bern/],
  [{ timeZone: 'UTC' }, /timeZone/],
])('a worker refuses a schedule with %o', async (change, cause) => {
  const schedules = [{ ...everySecond('digest'), ...change }];
  await expect(
    hostedAgent({ ...agent, schedules }, 'agent.ts', createLogger('worker', 'silent')),
  ).rejects.toThrow(cause);
});
