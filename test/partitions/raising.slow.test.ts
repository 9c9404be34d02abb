import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { accountConfig, provision, readAgentState } from '#features/teams';
import { streamInfo } from '#stores/jetstream';
import { agentLog, homeOf, keyOf, streamConfigsOf, writeLayout } from '#stores/log';
import { connect } from '../audit/scripted-log.js';
import {
  ensureNewerNats,
  hasRelease,
  rpc,
  rpcResult,
  startNatsCluster,
  startStack,
  until,
  userMessage,
  type Stack,
  type StackOptions,
} from '../support/index.js';
import { startAccounts } from '../teams/accounts.js';
import { spreadOf } from './spread.js';

const ECHO = 'test/partitions/echo-agent.js';
const DONE = 'TASK_STATE_COMPLETED';

async function start(options: StackOptions) {
  const stack = await startStack(options);
  const broker = await connect(stack.natsUrl);
  onTestFinished(async () => {
    await broker.close();
    await stack.stop();
  });
  return { stack, broker };
}

const raise = (stack: Stack, count: number) =>
  stack.cli(['provision', 'echo', '--team', 'search', '--partitions', `${count}`]);
const trySend = (stack: Stack, text: string, fields = {}, edge = 0) =>
  rpc(stack.agentUrl('echo', edge), 'SendMessage', {
    message: userMessage(text, { messageId: text, ...fields }),
  });
const named = (prefix: string, count: number) => Array.from({ length: count }, (_, at) => `${prefix} ${at}`);
async function sendAll(stack: Stack, texts: string[], edge = 0) {
  const answers = await Promise.all(texts.map((text) => trySend(stack, text, {}, edge)));
  return answers.map(({ result, error }) => result?.task ?? error);
}
const statesOf = (tasks) => [...new Set(tasks.map(({ status }) => status?.state))];

test.skipIf(!hasRelease())('a released deployment is raised once its processes are upgraded', async () => {
  const { stack, broker } = await start({ agents: [ECHO], released: ['edge', 'worker', 'projector'] });
  const old = await sendAll(stack, named('old', 12));
  const worker = (await readAgentState(broker, 'echo', 1000)).workers[0];

  const refused = await raise(stack, 4);
  expect(refused.code).toBe(2);
  expect(refused.stderr).toContain(`The worker ${worker.id} is of Tidemark's first release`);
  expect(refused.stderr).toContain("projectors or notifiers of Tidemark's first release are up (2)");
  expect(statesOf(await sendAll(stack, named('refused', 8)))).toEqual([DONE]);

  await Promise.all([stack.edge(), stack.worker(), stack.projector()].map((role) => role.stop()));
  for (const role of ['edge', 'worker', 'projector'] as const) await stack.add(role, { released: false });
  await until(async () => (await raise(stack, 4)).code === 0, 60_000);
  expect(await sendAll(stack, named('old', 12), 1)).toEqual(old);
  expect(statesOf(await sendAll(stack, named('new', 40), 1))).toEqual([DONE]);
  const parts = await spreadOf(broker, 'echo');
  expect([parts.flat().length, parts.every((ids) => ids.length > 0)]).toEqual([60, true]);

  await stack.add('worker');
  expect((await stack.cli(['status'])).stdout).toMatch(/Problem: echo: The worker \S+ serves 1 of its 4/);
});

test("a team's worker needs the new permissions first, and the quota is shared out", async () => {
  const { nats, dataDir, urlAs } = await startAccounts(
    accountConfig('search', ['echo'], 'TIDEMARK'),
    ensureNewerNats(),
  );
  onTestFinished(() => nats.kill());
  const { stack, broker } = await start({ natsUrl: urlAs('platform') });
  await stack.cli(['provision', 'echo', '--team', 'search', '--quota', '8MB']);
  await stack.add('worker', { agents: [ECHO], env: { NATS_URL: urlAs('search') } });
  await stack.serves('echo');
  await sendAll(stack, named('old', 50));

  const refused = await raise(stack, 4);
  expect(refused.code).toBe(2);
  expect(refused.stderr).toMatch(/The worker \S+ may not use the new partitions/);
  expect((await readAgentState(broker, 'echo')).streams.log.limit).toBe(8e6);
  writeFileSync(join(dataDir, 'search.conf'), refused.stdout);
  process.kill(nats.pid, 'SIGHUP');
  await until(() => nats.log().includes('Reloaded server configuration'));
  expect(await raise(stack, 4)).toMatchObject({ code: 0, stdout: refused.stdout });

  agentLog({ broker, agent: 'echo' }).layouts.forget();
  const { streams, partitions = [] } = await readAgentState(broker, 'echo');
  expect(streams.log.limit).toBe(8e6);
  expect(partitions.map(({ log }) => Math.round((log.limit - log.bytes) / 1e6))).toEqual([2, 2, 2, 2]);
  expect(statesOf(await sendAll(stack, named('new', 40)))).toEqual([DONE]);
  expect((await spreadOf(broker, 'echo')).every((ids) => ids.length > 0)).toBe(true);

  await stack.cli(['provision', 'echo', '--quota', 'none', '--remove-after', '1ms']);
  expect((await streamInfo(broker, 'TM_LOG_echo~3')).config.max_bytes).toBe(-1);
  await until(async () => (await rpcResult(stack.agentUrl('echo'), 'ListTasks', {})).totalSize === 0);
});

test('a raise that is cut short repeats no task, and the next run finishes it', async () => {
  const { stack, broker } = await start({ agents: [ECHO], edges: 2, inProcess: true });
  await raise(stack, 2);
  const old = await sendAll(stack, named('old', 30));
  await provision(broker, 'echo', { partitions: 5 });
  await writeLayout(agentLog({ broker, agent: 'echo' }).first, { counts: [1, 2, 5] });

  await until(async () => (await stack.cli(['status'])).stdout.includes('If that was cut short'));
  const during = await sendAll(stack, named('during', 30));
  expect(await sendAll(stack, [...named('old', 30), ...named('during', 30)], 1)).toEqual([...old, ...during]);
  expect((await raise(stack, 5)).code).toBe(0);
  expect(await sendAll(stack, [...named('old', 30), ...named('during', 30)])).toEqual([...old, ...during]);
  expect((await spreadOf(broker, 'echo')).flat()).toHaveLength(60);
  expect((await stack.cli(['status'])).stdout).not.toContain('cut short');
});

test('leaders are spread over a cluster, and a partition with none stops only its own tasks', async () => {
  const cluster = await startNatsCluster();
  onTestFinished(() => cluster.stop());
  const { stack, broker } = await start({ natsUrl: cluster.url, env: { TIDEMARK_REPLICAS: '3' } });
  const keysOf = (agent: string) => [0, 1, 2, 3, 4, 5, 6, 7].map((partition) => keyOf(agent, partition));
  expect((await stack.cli(['provision', 'wide', '--team', 'search', '--partitions', '8'])).code).toBe(0);
  const leaders = await Promise.all(keysOf('wide').map((key) => cluster.leaderOf(`TM_LOG_${key}`)));
  expect(new Set(leaders).size).toBeGreaterThan(1);

  // One copy of each stream, on a chosen node, so that two partitions are lost whole and the others not at all.
  const lost = (id: string) => homeOf(id, 8) < 2;
  const manager = await broker.nats.jetstreamManager();
  for (const [partition, key] of keysOf('echo').entries()) {
    const placement = { cluster: 'test', tags: [partition < 2 ? 'n0' : 'n1'] };
    for (const config of Object.values(streamConfigsOf(key, 1)))
      await manager.streams.add({ ...config, placement });
  }
  await stack.add('worker', { agents: [ECHO] });
  await stack.serves('echo');
  await sendAll(stack, named('old', 5));
  const raised = await stack.cli([
    'provision',
    'echo',
    '--team',
    'search',
    '--partitions',
    '8',
    '--replicas',
    '1',
  ]);
  expect(raised.code).toBe(0);
  const asked = await sendAll(stack, named('ask', 24));
  await cluster.nodes[0].kill();

  const [kept] = asked.filter(({ id }) => !lost(id));
  await until(async () => (await rpc(stack.agentUrl('echo'), 'GetTask', { id: kept.id })).result, 60_000);
  // An edge that starts now must find the layout without the first partition.
  await until(() => stack.add('edge').catch(() => undefined), 60_000);
  for (const edge of [0, stack.edges.length - 1]) {
    const tasks = await sendAll(stack, named(`meanwhile ${edge}`, 32), edge);
    const [done, refused] = [tasks.filter(({ id }) => id), tasks.filter(({ id }) => !id)];
    expect([statesOf(done), done.some(({ id }) => lost(id))]).toEqual([[DONE], false]);
    expect(done.length).toBeGreaterThan(16);
    expect(new Set(refused.map(({ data }) => data[0].reason))).toEqual(new Set(['UNAVAILABLE']));
  }
  const answers = await Promise.all(asked.map(({ id }) => trySend(stack, `yes ${id}`, { taskId: id })));
  expect(answers.map(({ result }) => result?.task.status.state)).toEqual(
    asked.map(({ id }) => (lost(id) ? undefined : DONE)),
  );
  expect((await rpcResult(stack.agentUrl('echo'), 'ListTasks', {})).totalSize).toBeGreaterThan(61);
});
