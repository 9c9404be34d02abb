import { setTimeout as sleep } from 'node:timers/promises';
import { SendMessageRequest, StreamResponse } from '@a2a-js/sdk';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { collect, rpcResult, rpcStream, startStack, until } from '../support/index.js';
import { rebuild, record, script, SCRIPTED, stateOf, submit, taskWhen, textIn } from '../e2e/script.js';
import { scriptedAgent } from '../e2e/scripted-agent.js';

const LEASE_MS = 1500;
let stack;

beforeAll(async () => {
  stack = await startStack({ inProcess: ['edge', 'projector'], workerArgs: ['--lease', `${LEASE_MS}ms`] });
});
afterAll(() => stack?.stop());

/** A worker in a process of its own, to kill. `standBy` adds the one that takes over. */
async function host(options, args = []) {
  const addProcess = () =>
    stack.add('worker', { agents: [SCRIPTED], args, env: { SCRIPTED_AGENT: JSON.stringify(options) } });
  const standBy = () =>
    stack.add('worker', { agents: [scriptedAgent(options)], args: ['--drain-time', '0'] });
  return { url: stack.agentUrl(options.id), first: await addProcess(), addProcess, standBy };
}

describe.concurrent('a task whose worker', () => {
  it('is killed goes on, and a stock client that never noticed ends with exactly the right artifacts', async () => {
    const { url, first, standBy } = await host({ id: 'killed' });
    const run = script([
      ['write', 'before;'],
      ['step', 'fetch', [['write', 'fetched;']]],
      ['status', 'charging'],
      ['write', 'between;'],
      ['write', 'started late', 'late'],
      ['step', 'charge', [['write', 'charged;'], ['gate']]],
      ['end', 'done'],
    ]);
    const client = await stack.client('killed');
    const reading = collect(client.sendMessageStream(SendMessageRequest.fromJSON({ message: run.message })));
    await run.noted('at gate');
    await standBy();
    await first.kill();
    run.open();

    const responses = (await reading).map((response) => StreamResponse.toJSON(response));
    const task = await rpcResult(url, 'GetTask', { id: responses[0].task.id });
    expect([stateOf(task), textIn(task), textIn(task, 'late')]).toEqual([
      'COMPLETED',
      'before;fetched;between;charged;done',
      'started late',
    ]);
    expect(rebuild(responses).artifacts).toEqual(task.artifacts);
    expect(task.history.filter(({ role }) => role === 'ROLE_AGENT')).toHaveLength(1);
    const withdrawn = responses.find(
      ({ artifactUpdate }) => artifactUpdate?.artifact.metadata,
    ).artifactUpdate;
    expect([withdrawn.append, withdrawn.artifact]).toEqual([
      undefined,
      { artifactId: 'late', parts: [{ text: '' }], metadata: { 'tidemark/withdrawn': true } },
    ]);
    expect(JSON.stringify(responses)).not.toContain('result of');

    const [fetches, charges] = [run.notes('step fetch'), run.notes('step charge')];
    expect([fetches.length, charges.map(({ attempt }) => attempt)]).toEqual([1, [1, 2]]);
    expect(charges[1]).toMatchObject({ idempotencyKey: charges[0].idempotencyKey, caller: 'anonymous' });
    expect(fetches[0].idempotencyKey).not.toBe(charges[0].idempotencyKey);
  });

  it('freezes goes on, and when the old attempt wakes its signal aborts and its writes are refused', async () => {
    const { url, first, standBy } = await host({ id: 'frozen' });
    const [quiet, busy] = [
      script([['write', 'a'], ['gate'], ['write', 'b']]),
      script([['gate'], ['write', 'once']]),
    ];
    const [{ id }, other] = await Promise.all([submit(url, quiet), submit(url, busy)]);
    await Promise.all([quiet.noted('at gate'), busy.noted('at gate')]);
    await standBy();
    first.pause();
    await quiet.noted('at gate', 2);
    busy.open();
    const finished = await taskWhen(url, other.id, 'COMPLETED');
    first.resume();

    expect(await quiet.noted('aborted')).toMatchObject({ pid: first.pid, why: 'replaced' });
    quiet.open();
    expect(textIn(await taskWhen(url, id, 'COMPLETED'))).toBe('ab');
    await busy.noted('aborted');
    await first.stop();
    expect([textIn(finished), await rpcResult(url, 'GetTask', { id: other.id })]).toEqual(['once', finished]);
  });

  it('dies on every attempt fails with the reason', async () => {
    const { url, first, addProcess, standBy } = await host({ id: 'poison', maxAttempts: 2 });
    const second = await addProcess();
    const run = script([['step', 'explode', [['die', 2]]]]);
    const { id } = await submit(url, run);
    await Promise.all([first.exited, second.exited]);
    await standBy();
    const { metadata } = await taskWhen(url, id, 'FAILED');
    expect(metadata).toEqual({
      'tidemark/reason': 'attempts-exhausted',
      'tidemark/unfinishedSteps': ['explode'],
    });
    expect(run.notes('started')).toHaveLength(2);
  });

  it("dies fails at once with onCrash: 'fail', and can be canceled before anyone notices", async () => {
    const { url, first, standBy } = await host({ id: 'once', onCrash: 'fail' });
    const [run, canceled] = [script([['gate']]), script([['gate']])];
    const [{ id }, other] = await Promise.all([submit(url, run), submit(url, canceled)]);
    await Promise.all([run.noted('at gate'), canceled.noted('at gate')]);
    await first.kill();
    expect(stateOf(await rpcResult(url, 'CancelTask', { id: other.id }))).toBe('CANCELED');
    await standBy();
    expect((await taskWhen(url, id, 'FAILED')).metadata).toEqual({ 'tidemark/reason': 'crashed' });
    expect(run.notes('started')).toHaveLength(1);
  });

  it('is silent for three leases runs once', async () => {
    const agents = [scriptedAgent({ id: 'silent' })];
    await Promise.all([1, 2].map(() => stack.add('worker', { agents })));
    const run = script([['gate']]);
    const { id } = await submit(stack.agentUrl('silent'), run);
    await run.noted('at gate');
    // The silence is what is being tested.
    await sleep(LEASE_MS * 3.5);
    run.open();
    await taskWhen(stack.agentUrl('silent'), id, 'COMPLETED');
    expect(run.notes('started')).toHaveLength(1);
  });

  it('gets SIGTERM finishes within the grace period, or is handed over without spending an attempt', async () => {
    const { url, first, standBy } = await host({ id: 'deployed', maxAttempts: 1 }, ['--drain-time', '2s']);
    const [short, long, late] = [
      script([['gate']]),
      script([['step', 'one', [['write', 'a']]], ['write', 'b'], ['gate']]),
      script([]),
    ];
    const tasks = await Promise.all([submit(url, short), submit(url, long)]);
    await Promise.all([short.noted('at gate'), long.noted('at gate')]);
    const stopping = first.stop();
    await until(() => first.logs.some(({ msg }) => msg === 'stopping'));
    short.open();
    await taskWhen(url, tasks[0].id, 'COMPLETED');
    tasks.push(await submit(url, late));
    await stopping;
    expect([await first.exited, long.notes('aborted')[0].why, late.notes('started')]).toEqual([
      0,
      'handed-over',
      [],
    ]);

    await standBy();
    long.open();
    expect(textIn(await taskWhen(url, tasks[1].id, 'COMPLETED'))).toBe('ab');
    await taskWhen(url, tasks[2].id, 'COMPLETED');
    expect([short.notes('started').length, long.notes('step one').length]).toEqual([1, 1]);
  });
});

it.concurrent(
  'an edge that stops ends its streams with a retryable error, and the task goes on',
  async () => {
    await stack.add('worker', { agents: [scriptedAgent({ id: 'watched' })] });
    const edge = await stack.add('edge');
    const run = script([['gate']]);
    const stream = record(
      rpcStream(`${edge.url}/agents/watched`, 'SendStreamingMessage', { message: run.message }),
    );
    const { task } = await stream.opened();
    await edge.stop();
    await stream.done;
    expect(stream.errors.map(({ data }) => data[0].reason)).toEqual(['UNAVAILABLE']);
    await expect(fetch(edge.url)).rejects.toThrow('fetch failed');
    run.open();
    await taskWhen(stack.agentUrl('watched'), task.id, 'COMPLETED');
  },
);
