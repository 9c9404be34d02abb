import { afterAll, beforeAll, expect, it } from 'vitest';
import { Broker, streamInfo } from '#stores/jetstream';
import { TaskLog } from '#stores/log';
import { createLogger } from '#support/platform';
import { collect, rpcResult, startStack, until, userMessage } from '../support/index.js';
import { script, send, submit, taskWhen, textIn } from './script.js';
import { scriptedAgent } from './scripted-agent.js';

let stack;
let broker;

const card = { name: 'Commits', description: 'Is counted.' };
const typesOf = async (agent, id) =>
  (await collect(new TaskLog(broker, agent).read(id))).map(({ commit }) =>
    commit.events.map(({ type }) => type),
  );
const ask = async (agent) =>
  (await rpcResult(stack.agentUrl(agent), 'SendMessage', { message: userMessage('go') })).task;

/** Each step gives the last event that the log had when its code ran. */
const stepping = (id, more = {}) => ({
  id,
  card,
  ...more,
  async run(task) {
    const seen = [];
    for (const name of ['a', 'b', 'c']) {
      const head = await task.step(name, async () => (await new TaskLog(broker, id).head(task.id)).load());
      seen.push(head.commit.events.at(-1).step);
    }
    return seen.join();
  },
});

beforeAll(async () => {
  const agents = [stepping('steps'), stepping('once', { onCrash: 'fail' }), scriptedAgent({})];
  stack = await startStack({ agents, inProcess: true, workerArgs: ['--drain-time', '0'] });
  broker = await Broker.connect(
    { natsUrl: [stack.natsUrl], replicas: 1 },
    'test',
    createLogger('test', 'silent'),
  );
});
afterAll(async () => {
  await broker?.close();
  await stack?.stop();
});

it('three steps take five commits, and none starts before its beginning is stored', async () => {
  const answers = new Set();
  const types = await until(async () => {
    const { id, status } = await ask('steps');
    answers.add(status.message?.parts[0].text);
    const found = await typesOf('steps', id);
    return found.length <= 5 && found;
  }, 20_000);
  expect([...answers]).toEqual(['a#1,b#1,c#1']);
  expect(types).toEqual([
    ['submitted'],
    ['claimed', 'status', 'step-began'],
    ['step-finished', 'step-began'],
    ['step-finished', 'step-began'],
    ['step-finished', 'status'],
  ]);
});

it('an agent that must not run twice never starts before its claim is stored', async () => {
  for (let count = 0; count < 20; count += 1)
    expect((await typesOf('once', (await ask('once')).id))[1]).toEqual(['claimed', 'status']);
});

it('short tasks come to need no queue entry, and a long one among them still gets a lease', async () => {
  const url = stack.agentUrl('scripted');
  const queue = async () => (await streamInfo(broker, 'TM_WORK_scripted')).state;
  await until(async () => {
    const before = (await queue()).last_seq;
    const text = textIn(await send(url, script([['write', 'x']])));
    return text === 'x' && (await queue()).last_seq === before;
  }, 20_000);

  const long = script([['gate']]);
  const { id } = await submit(url, long);
  await long.noted('at gate');
  await until(async () => (await queue()).messages === 1);
  long.open();
  await taskWhen(url, id, 'COMPLETED');
  await until(async () => (await queue()).messages === 0);
  expect(long.notes('started')).toHaveLength(1);
});
