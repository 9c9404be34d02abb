import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Message, Task, TaskArtifactUpdateEvent, TaskState, TaskStatusUpdateEvent } from '@a2a-js/sdk';
import { AgentEvent } from '@a2a-js/sdk/server';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { rpcResult, rpcStream, scratchDir, startStack, until, userMessage } from '../support/index.js';
import { record, script, send, stateOf, submit, taskWhen, textIn } from './script.js';
import { scriptedAgent } from './scripted-agent.js';

const card = { name: 'Test', description: '' };
let stack;

beforeAll(async () => {
  stack = await startStack({ inProcess: true });
});
afterAll(() => stack?.stop());

let count = 0;
async function host(agent) {
  const id = `agent-${(count += 1)}`;
  const worker = await stack.add('worker', { agents: [{ card, ...agent, id }], args: ['--drain-time', '0'] });
  return { url: stack.agentUrl(id), worker, again: () => worker.restart() };
}
const hello = (fields?) => ({ message: userMessage('hello', fields) });
const status = (state, more = {}) =>
  AgentEvent.statusUpdate(
    TaskStatusUpdateEvent.fromJSON({ status: { state: `TASK_STATE_${state}`, ...more } }),
  );
const chunk = (text, append = false) =>
  AgentEvent.artifactUpdate(
    TaskArtifactUpdateEvent.fromJSON({ artifact: { artifactId: 'out', parts: [{ text }] }, append }),
  );
const executing = (execute, options = {}) => host({ executor: { execute, cancelTask() {} }, ...options });

describe.concurrent('an SDK executor', () => {
  it('cannot change an event after publishing it', async () => {
    const { url } = await executing((_, bus) => {
      const event = chunk('as published');
      event.data.artifact.metadata = { count: 1 };
      bus.publish(event);
      event.data.artifact.parts[0].content.value = 'changed';
      event.data.artifact.metadata.count = 2;
      bus.publish(status('COMPLETED'));
    });
    expect((await send(url, hello())).artifacts).toEqual([
      { artifactId: 'out', parts: [{ text: 'as published' }], metadata: { count: 1 } },
    ]);
  });

  it('may append to an unknown artifact, which goes out without append', async () => {
    const { url } = await executing((_, bus) =>
      [chunk('a', true), chunk('b', true), status('COMPLETED')].forEach((event) => bus.publish(event)),
    );
    const responses = await record(rpcStream(url, 'SendStreamingMessage', hello())).done;
    expect(responses.slice(1, 3).map(({ artifactUpdate }) => artifactUpdate.append)).toEqual([
      undefined,
      true,
    ]);
  });

  it('may return while WORKING and finish from a callback, or else fails at its deadline', async () => {
    const execute = ({ userMessage }, bus) => {
      bus.publish(status('WORKING'));
      if (userMessage.metadata?.finishes) setImmediate(() => bus.publish(status('COMPLETED')));
    };
    expect(stateOf(await send((await executing(execute)).url, hello({ metadata: { finishes: true } })))).toBe(
      'COMPLETED',
    );
    const stuck = await send((await executing(execute, { turnDeadline: '200ms' })).url, hello());
    expect([stateOf(stuck), stuck.metadata['tidemark/reason']]).toEqual(['FAILED', 'turn-deadline']);
  });

  it('is canceled though its hook does nothing, and what it publishes later is dropped', async () => {
    let bus, hooked;
    const { url } = await host({
      executor: { execute: (_, given) => void (bus = given), cancelTask: (id) => (hooked = id) },
    });
    const { id } = await submit(url, hello());
    await until(() => bus);
    const canceled = await rpcResult(url, 'CancelTask', { id });
    await until(() => hooked === id);
    [chunk('late'), status('COMPLETED')].forEach((event) => bus.publish(event));
    expect(stateOf(canceled)).toBe('CANCELED');
    expect(await rpcResult(url, 'GetTask', { id })).toEqual(canceled);
  });

  it('erases nothing by publishing a whole Task on each turn, and sees the question that it asked', async () => {
    const { url } = await executing(({ taskId: id, contextId, task }, bus) => {
      bus.publish(
        AgentEvent.task(task ?? Task.fromJSON({ id, contextId, status: { state: 'TASK_STATE_SUBMITTED' } })),
      );
      bus.publish(AgentEvent.task(Task.fromJSON({ id, contextId, status: { state: 'TASK_STATE_WORKING' } })));
      const answered = task?.status.state === TaskState.TASK_STATE_INPUT_REQUIRED;
      bus.publish(chunk(answered ? 'two' : 'one;', answered));
      bus.publish(
        answered
          ? status('COMPLETED')
          : status('INPUT_REQUIRED', { message: { messageId: 'q', parts: [{ text: '?' }] } }),
      );
    });
    const task = await send(url, hello({ taskId: (await send(url, hello())).id }));
    expect([stateOf(task), textIn(task), task.history.map(({ role }) => role)]).toEqual([
      'COMPLETED',
      'one;two',
      ['ROLE_USER', 'ROLE_AGENT', 'ROLE_USER'],
    ]);
  });

  it('completes its task with a Message, unless the agent may reply with one', async () => {
    const execute = (_, bus) =>
      bus.publish(AgentEvent.message(Message.fromJSON({ messageId: 'm', parts: [{ text: 'hi' }] })));
    expect((await send((await executing(execute)).url, hello())).status).toMatchObject({
      state: 'TASK_STATE_COMPLETED',
      message: { messageId: 'm' },
    });
    const { url } = await executing(execute, { replies: 'task-or-message' });
    expect((await rpcResult(url, 'SendMessage', hello())).message.parts).toEqual([{ text: 'hi' }]);
  });

  it.each([
    [
      'publishes an artifact with no parts',
      (_, bus) => bus.publish({ kind: 'artifactUpdate', data: { artifact: { artifactId: 'a', parts: [] } } }),
    ],
    [
      'publishes a 0.3 event',
      (_, bus) => bus.publish({ kind: 'status-update', status: { state: 'completed' } }),
    ],
    ['finishes with no final state', (_, bus) => bus.finished()],
  ])('fails its task if it %s', async (_, execute) => {
    expect((await send((await executing(execute)).url, hello())).metadata).toEqual({
      'tidemark/reason': 'agent-error',
    });
  });
});

describe.concurrent('a run agent', () => {
  const circular = {};
  circular.self = circular;

  it.each([
    [
      'writes something that is no part, without awaiting',
      (task) => void task.artifact('a').write({ total: 3 }),
    ],
    ['writes circular data', (task) => task.artifact('a').write({ data: circular })],
    ['returns an object', () => ({ total: 3 })],
  ])('fails its task, and stores no fragment, if it %s', async (_, run) => {
    const task = await send((await host({ run })).url, hello());
    expect([stateOf(task), task.artifacts]).toEqual(['FAILED', undefined]);
  });

  it('writes text, bytes and data', async () => {
    const run = (task) =>
      task
        .artifact('a', { name: 'A', mediaType: 'image/png' })
        .end([new Uint8Array([1, 2, 3]), { data: [null] }, { text: 'x' }]);
    const parts = [{ raw: 'AQID', mediaType: 'image/png' }, { data: [null] }, { text: 'x' }];
    expect((await send((await host({ run })).url, hello())).artifacts).toEqual([
      { artifactId: 'a', name: 'A', parts },
    ]);
  });

  it('runs no more turns at once than its concurrency, and a waiting task holds no slot', async () => {
    const { url } = await host(scriptedAgent({ concurrency: 2 }));
    await Promise.all([1, 2, 3].map(() => send(url, script([['ask', '?']]))));
    const runs = [1, 2, 3].map(() => script([['gate']]));
    const tasks = [];
    for (const run of runs) tasks.push(await submit(url, run));
    await Promise.all(runs.slice(0, 2).map((run) => run.noted('at gate')));
    expect(stateOf(await rpcResult(url, 'GetTask', { id: tasks[2].id }))).toBe('SUBMITTED');
    runs[0].open();
    await runs[2].noted('at gate');
  });

  it('has tasks wait while no worker is up, and a cancel needs none', async () => {
    const { url, worker, again } = await host(scriptedAgent({}));
    await worker.stop();
    const [kept, dropped] = [script([]), script([])];
    const [{ id }, other] = await Promise.all([submit(url, kept), submit(url, dropped)]);
    expect(stateOf(await rpcResult(url, 'CancelTask', { id: other.id }))).toBe('CANCELED');
    await again();
    await taskWhen(url, id, 'COMPLETED');
    expect(dropped.notes('started')).toEqual([]);
  });

  it('fails at the deadline of a turn, and lists the steps that never finished', async () => {
    const run = script([
      ['step', 'reserve', []],
      ['step', 'charge', [['gate']]],
    ]);
    const task = await send((await host(scriptedAgent({ turnDeadline: '3s' }))).url, run);
    expect(task.metadata).toEqual({
      'tidemark/reason': 'turn-deadline',
      'tidemark/unfinishedSteps': ['charge'],
    });
    expect((await run.noted('aborted')).why).toBe('turn-deadline');
    expect(JSON.stringify(task)).not.toContain('result of');
  });

  it('lists the steps that never finished when it is canceled', async () => {
    const { url } = await host(scriptedAgent({}));
    const run = script([
      ['step', 'reserve', []],
      ['step', 'charge', [['gate']]],
    ]);
    const { id } = await submit(url, run);
    await run.noted('at gate');
    expect((await rpcResult(url, 'CancelTask', { id })).metadata).toEqual({
      'tidemark/unfinishedSteps': ['charge'],
    });
  });

  it('fails a task that waits past its deadline', async () => {
    const { url } = await host(scriptedAgent({ waitDeadline: '300ms' }));
    const { id } = await send(url, script([['ask', '?']]));
    expect((await taskWhen(url, id, 'FAILED')).metadata).toEqual({ 'tidemark/reason': 'wait-deadline' });
  });
});

describe.concurrent('an agent module', () => {
  const moduleWith = (name, text) => {
    const file = join(scratchDir('module'), name);
    writeFileSync(file, text);
    return file;
  };

  it('may be TypeScript, outside any package', async () => {
    const file = moduleWith(
      'my agent.ts',
      "enum Say { hi = 'hi' }\nexport default { id: 'typed', card: { name: 'T', description: '' }, run: (): string => Say.hi };",
    );
    await stack.add('worker', { agents: [file], inProcess: false });
    expect((await send(stack.agentUrl('typed'), hello())).status.message.parts).toEqual([{ text: 'hi' }]);
  });

  it.each([
    [{ id: 'Bad Id', card, run() {} }, 'id: must be'],
    [{ id: 'a', run() {} }, 'card: is required'],
    [{ id: 'a', card }, 'exactly one of run, executor and upstream'],
    [{ id: 'a', card, run() {}, turnDeadline: '30' }, 'turnDeadline: must be a duration with a unit'],
  ])('is refused with the field at fault: %#', async (agent, cause) => {
    await expect(stack.add('worker', { agents: [agent] })).rejects.toThrow(cause);
  });
});
