import { expect, it, onTestFinished } from 'vitest';
import { Broker } from '#stores/jetstream';
import { TaskLog } from '#stores/log';
import { createLogger } from '#support/platform';
import { lines, script, send, submit, textIn } from '../e2e/script.js';
import { scriptedAgent } from '../e2e/scripted-agent.js';
import {
  ensureNewestNats,
  natsVersion,
  rpcResult,
  startNatsCluster,
  startStack,
  startTestNats,
  until,
  userMessage,
} from '../support/index.js';

const account = (limits) =>
  `accounts { A { jetstream { ${limits} }, users: [{ user: a, password: a }] } }\nno_auth_user: a`;
const agents = [scriptedAgent({})];

async function stackOn(server, options = {}) {
  onTestFinished(() => server.stop());
  const stack = await startStack({ natsUrl: server.url, agents, inProcess: true, ...options });
  onTestFinished(() => stack.stop());
  return stack;
}

it.each([
  ['max_consumers', account('max_consumers: 1')],
  ['max_request_batch', 'jetstream { store_dir: ".", limits { max_request_batch: 50 } }'],
])('runs and lists tasks within %s', async (_, config) => {
  const stack = await stackOn(await startTestNats({ config }), { edges: 2, projectors: 2 });
  const url = stack.agentUrl('scripted');
  expect(textIn(await send(url, script([['count', 60, 5]])))).toBe(lines(60));
  await until(
    async () => (await rpcResult(url, 'ListTasks', { status: 'TASK_STATE_COMPLETED' })).totalSize === 1,
  );
});

it('holds a task that sleeps when max_consumers leaves no room for timers, and names the remedy', async () => {
  const server = await startTestNats({ config: account('max_consumers: 2') });
  const stack = await stackOn(server, {
    agents: ['test/upgrades/sleepy-agent.js'],
    inProcess: ['edge', 'projector'],
  });
  await submit(stack.agentUrl('sleepy'), { message: userMessage('sleep') });
  await until(() => stack.worker().logs.some(({ msg }) => /held.*Raise max_consumers/.test(msg)), 30_000);
  expect(await stack.cli(['provision', 'sleepy', '--team', 'a'])).toMatchObject({
    code: 0,
  });
});

it.each([
  ['max_bytes_required: true', 'Turn max_bytes_required off'],
  ['max_streams: 2', 'Raise max_streams'],
])('names the remedy for %s', async (limit, remedy) => {
  await expect(stackOn(await startTestNats({ config: account(limit) }))).rejects.toThrow(remedy);
});

it('serves readers beyond the 1,000 consumers that a clustered stream allows', async ({ skip }) => {
  skip(
    natsVersion(ensureNewestNats()).localeCompare('2.15', 'en', { numeric: true }) < 0,
    'needs nats-server 2.15',
  );
  const cluster = await startNatsCluster({ binary: ensureNewestNats() });
  const stack = await stackOn(cluster, { projectors: 0, env: { TIDEMARK_REPLICAS: '3' } });
  const { id } = await send(stack.agentUrl('scripted'), script([['count', 30, 20]]));
  const broker = await Broker.connect(
    { natsUrl: cluster.url.split(','), replicas: 3 },
    'test',
    createLogger('test', 'silent'),
  );
  onTestFinished(() => broker.close());
  const log = new TaskLog(broker, 'scripted');
  const config = { ack_policy: 'none', mem_storage: true, num_replicas: 1, inactive_threshold: 300e9 };
  const occupy = () =>
    broker.api(`CONSUMER.CREATE.${log.names.logStream}`, { stream_name: log.names.logStream, config });
  for (let round = 0; round < 21; round += 1) await Promise.allSettled(Array.from({ length: 50 }, occupy));
  await expect(occupy()).rejects.toThrow('10026');

  const read = [];
  for await (const page of log.cursor({ after: 0, subject: `${log.names.log}.${id}` }).toEnd())
    read.push(...page.map((message) => log.entryOf(message).n));
  expect(read).toEqual(Array.from({ length: (await log.head(id)).n }, (_, at) => at + 1));
});
