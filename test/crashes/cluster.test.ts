import { afterAll, beforeAll, expect, it } from 'vitest';
import { Broker, draftCommit, TaskLog } from '#log';
import { createLogger } from '#platform';
import { ensureNatsServer } from '#servers';
import { taskIdOf } from '#task';
import {
  isSoundAsCluster,
  natsVersion,
  rpcResult,
  rpcStream,
  startNatsCluster,
  startStack,
  until,
} from '../support/index.js';
import { lines, rebuild, record, script, send, stateOf, textIn } from '../e2e/script.js';
import { scriptedAgent } from '../e2e/scripted-agent.js';

let cluster, stack;

beforeAll(async () => {
  cluster = await startNatsCluster();
  stack = await startStack({
    natsUrl: cluster.url,
    agents: [scriptedAgent({})],
    workers: 2,
    inProcess: true,
    env: { TIDEMARK_REPLICAS: '3', TIDEMARK_DRAIN_TIME: '0' },
  });
});
afterAll(async () => {
  await stack?.stop();
  await cluster?.stop();
});

it.skipIf(isSoundAsCluster(ensureNatsServer()))(
  'refuses replicas on a server that is too old, and says why',
  async () => {
    const old = startStack({ projectors: 0, inProcess: true, edgeArgs: ['--replicas', '3'] });
    await expect(old).rejects.toThrow(
      `need nats-server 2.10.23 or later, and this is ${natsVersion(ensureNatsServer())}. Older clusters let several writers win`,
    );
  },
);

it('lets one of several writers on different nodes win each conditional append', async () => {
  const logger = createLogger('test', 'silent');
  const brokers = await Promise.all(
    cluster.nodes.map(({ url }) => Broker.connect({ natsUrl: [url], replicas: 3 }, 'test', logger)),
  );
  const request = { message: script([]).message, key: 'k', fingerprint: 'f', caller: { subject: 'racer' } };
  const events = [
    { type: 'submitted', contextId: 'c', request },
    { type: 'status', state: 'TASK_STATE_COMPLETED' },
  ];
  for (let race = 0; race < 50; race += 1) {
    const id = taskIdOf(`${race}`.padStart(32, '0'));
    const append = (broker) =>
      new TaskLog(broker, 'scripted').append(draftCommit(id, undefined, { role: 'system', id: '' }, events));
    expect((await Promise.all([...brokers, ...brokers].map(append))).filter(Boolean)).toHaveLength(1);
  }
  await Promise.all(brokers.map((broker) => broker.close()));
});

it("loses and repeats nothing when the log's leader is killed in mid-stream", async () => {
  const url = stack.agentUrl('scripted');
  const runs = Array.from({ length: 5 }, () => script([['count', 200, 5], ['gate'], ['end', 'end']]));
  const streams = runs.map(({ message }) => record(rpcStream(url, 'SendStreamingMessage', { message })));
  const leader = await cluster.leaderOf('TM_LOG_scripted');
  await until(() => streams.every(({ responses }) => responses.length > 5));
  await leader.kill();
  for (const run of runs) run.open();

  for (const { done } of streams) {
    const task = rebuild(await done);
    expect([stateOf(task), textIn(task)]).toEqual(['COMPLETED', `${lines(200)}end`]);
    expect((await until(() => rpcResult(url, 'GetTask', task))).artifacts).toEqual(task.artifacts);
  }
  expect(runs.map((run) => run.notes('started').length)).toEqual([1, 1, 1, 1, 1]);
  const after = script([['write', 'x']]);
  expect(textIn(await until(() => send(url, after), 40_000))).toBe('x');
  await until(async () => (await rpcResult(url, 'ListTasks', {})).totalSize === 6, 40_000);
}, 120_000);
