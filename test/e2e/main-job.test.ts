import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { SendMessageRequest, StreamResponse, Task } from '@a2a-js/sdk';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { collect, postRpc, rpcResult, scratchDir, sdkRequest, startStack, until } from '../support/index.js';
import { lines, rebuild, script, SCRIPTED, stateOf, submit, taskWhen, textIn } from './script.js';

const folder = scratchDir('suite');
const printed = join(folder, 'printed');
let stack;

beforeAll(async () => {
  const suite = 'dist/examples/sample-suite/token-bucket.spec.js';
  // `tee` keeps what the suite really printed. The gate holds the run open until the second client has joined.
  const command = `node --test-reporter=spec ${suite} | tee ${printed}; echo $$ > ${folder}/shell; until [ -e ${folder}/gate ]; do sleep 0.05; done`;
  stack = await startStack({
    agents: [
      'dist/examples/test-runner.js',
      'dist/examples/approval.js',
      'dist/examples/sdk-executor.js',
      SCRIPTED,
    ],
    edges: 2,
    workers: 2,
    inProcess: ['projector'],
    env: { TEST_RUNNER_COMMAND: command },
  });
});
afterAll(() => stack?.stop());

const wire = (responses) => responses.map((response) => StreamResponse.toJSON(response));
const request = ({ message }, configuration?) => SendMessageRequest.fromJSON({ message, configuration });
const clients = (agent, options = {}) =>
  Promise.all([0, 1].map((edge) => stack.client(agent, { edge, ...options })));
const isAlive = (pid) => {
  try {
    return !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, 'utf8'));
  } catch {
    return false;
  }
};

describe('with two edges and two workers, through the official client', () => {
  it('kills the command of a test run that is canceled', async () => {
    const [a, b] = await clients('test-runner');
    const { id } = await a.sendMessage(
      sdkRequest('Run the tests; rm -rf x', {}, { returnImmediately: true }),
    );
    const shell = await until(() => Number(readFileSync(join(folder, 'shell'), 'utf8')), 40_000);
    expect(isAlive(shell)).toBe(true);
    expect(stateOf(Task.toJSON(await b.cancelTask({ id })))).toBe('CANCELED');
    await until(() => !isAlive(shell));
  });

  it('rebuilds a test log byte for byte after a drop, on another edge', async () => {
    const [a, b] = await clients('test-runner');
    const drop = new AbortController();
    const first = wire(
      await collect(a.sendMessageStream(sdkRequest('Run the tests'), { signal: drop.signal }), 4),
    );
    drop.abort();
    const { id } = first[0].task;
    const rest = [];
    for await (const response of b.resubscribeTask({ id })) {
      rest.push(StreamResponse.toJSON(response));
      writeFileSync(join(folder, 'gate'), '');
    }

    const rebuilt = rebuild([...first, ...rest]);
    const log = readFileSync(printed, 'utf8');
    expect(textIn(rebuilt, 'test-log')).toBe(log);
    expect(textIn(rest[0].task, 'test-log').startsWith(textIn(rebuild(first), 'test-log'))).toBe(true);
    expect(stateOf(rebuilt)).toBe('COMPLETED');
    expect(rebuilt.status.message.parts[0].text).toBe(`${log.match(/^✔/gm).length} passed, 0 failed.`);

    const late = await postRpc(stack.agentUrl('test-runner'), 'SubscribeToTask', { id });
    expect(late.headers.get('content-type')).toBe('application/json');
    expect((await late.json()).error.code).toBe(-32004);
    expect(textIn(Task.toJSON(await a.getTask({ id })), 'test-log')).toBe(log);
  });

  it('gives 100 of 100 subscribers that join a fast stream the same text', async () => {
    const both = [...(await clients('scripted')), ...(await clients('scripted', { transport: 'HTTP+JSON' }))];
    const run = script([['count', 300, 5], ['gate']]);
    const { id } = await both[0].sendMessage(request(run, { returnImmediately: true }));
    let joined = 0;
    const subscribers = Array.from({ length: 100 }, async (_, index) => {
      await sleep(index * 12);
      const responses = [];
      for await (const response of both[index % 4].resubscribeTask({ id })) {
        if (responses.push(StreamResponse.toJSON(response)) === 1 && (joined += 1) === 100) run.open();
      }
      return responses;
    });
    const streams = await Promise.all(subscribers);
    expect(streams.filter((responses) => textIn(rebuild(responses)) === lines(300))).toHaveLength(100);
    expect(new Set(streams.map((responses) => responses.length)).size).toBeGreaterThan(1);
  });

  it('gives every open stream the same events in the same order, on any edge', async () => {
    const [a, b] = await clients('scripted');
    const run = script([['gate'], ['count', 50], ['status', 'half'], ['write', 'x', 'other'], ['end', '.']]);
    const sender = a.sendMessageStream(request(run));
    const [submitted] = wire([(await sender.next()).value, (await sender.next()).value]);
    const subscriber = b.resubscribeTask({ id: submitted.task.id });
    await subscriber.next();
    run.open();
    const [sent, subscribed] = await Promise.all([collect(sender), collect(subscriber)]);
    expect(sent).toHaveLength(54);
    expect(subscribed).toEqual(sent);
  });

  it('keeps GetTask and subscribe current with the projector stopped', async () => {
    const [a, b] = await clients('scripted');
    const { id } = await a.sendMessage(
      request(
        script([
          ['write', 'projected;'],
          ['ask', 'More?'],
        ]),
      ),
    );
    await a.listTasks({ status: 0 });
    await stack.projector().stop();
    try {
      const run = script([['count', 40, 1], ['gate'], ['end', 'done']], { taskId: id });
      await a.sendMessage(request(run, { returnImmediately: true }));
      await taskWhen(stack.agentUrl('scripted', 1), id, (task) => textIn(task) === `projected;${lines(40)}`);
      const subscriber = b.resubscribeTask({ id });
      const [snapshot] = wire([(await subscriber.next()).value]);
      expect(textIn(snapshot.task)).toBe(`projected;${lines(40)}`);
      run.open();
      await collect(subscriber);
      const task = Task.toJSON(await a.getTask({ id }));
      expect([stateOf(task), textIn(task)]).toEqual(['COMPLETED', `projected;${lines(40)}done`]);
    } finally {
      await stack.projector().restart();
    }
  });

  it('makes one task and one run of 20 simultaneous retries across edges', async () => {
    const both = await clients('scripted');
    const run = script([['count', 5, 2]]);
    const tasks = await Promise.all(
      Array.from({ length: 20 }, (_, index) => both[index % 2].sendMessage(request(run))),
    );
    expect(new Set(tasks.map(({ id }) => id)).size).toBe(1);
    expect(tasks.map((task) => textIn(Task.toJSON(task)))).toEqual(Array(20).fill(lines(5)));
    expect(run.notes('started')).toHaveLength(1);
  });

  it.each([0, 1])('stops a task that writes flat out with a cancel on edge %i', async (edge) => {
    const run = script([['count', 1e9]]);
    const { id } = await submit(stack.agentUrl('scripted'), run);
    const client = await stack.client('scripted', { edge });
    const drop = new AbortController();
    await collect(client.resubscribeTask({ id }, { signal: drop.signal }), 3);
    drop.abort();
    const canceled = Task.toJSON(await client.cancelTask({ id }));
    expect(stateOf(canceled)).toBe('CANCELED');
    expect((await run.noted('aborted')).why).toBe('canceled');
    const after = await rpcResult(stack.agentUrl('scripted', 1 - edge), 'GetTask', { id });
    expect(textIn(after) === textIn(canceled)).toBe(true);
    expect(textIn(after) === lines(after.artifacts[0].parts.length)).toBe(true);
  });

  it('shows a subscriber on one edge the turn that an answer on the other starts', async () => {
    const [a, b] = await clients('approval');
    const { id } = await a.sendMessage(sdkRequest('Deploy'));
    const subscriber = b.resubscribeTask({ id });
    const [snapshot] = wire([(await subscriber.next()).value]);
    expect(stateOf(snapshot.task)).toBe('INPUT_REQUIRED');
    await a.sendMessage(sdkRequest('Yes', { taskId: id }));
    const task = rebuild([snapshot, ...wire(await collect(subscriber))]);
    expect(stateOf(task)).toBe('COMPLETED');
    expect(task.artifacts[0].parts[0].data).toMatchObject({ request: 'Deploy', approved: true });
  });

  it('runs an unchanged SDK executor', async () => {
    const [a] = await clients('word-count');
    const task = rebuild(wire(await collect(a.sendMessageStream(sdkRequest('to be or not to be')))));
    expect([stateOf(task), textIn(task, 'word-counts')]).toEqual(['COMPLETED', '2 to\n2 be\n1 or\n1 not\n']);
  });
});
