import { randomBytes, randomUUID } from 'node:crypto';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { postRpc, rpc, rpcResult, rpcStream, sseFrames, startStack, until } from '../support/index.js';
import { lines, rebuild, record, script, send, stateOf, submit, taskWhen, textIn } from './script.js';
import { scriptedAgent } from './scripted-agent.js';

let stack, a, b;

beforeAll(async () => {
  const agents = [
    scriptedAgent({}),
    scriptedAgent({ id: 'chat', replies: 'task-or-message' }),
    scriptedAgent({ id: 'reuser', dedupe: 'header-only' }),
    scriptedAgent({ id: 'listed' }),
  ];
  stack = await startStack({
    agents,
    edges: 2,
    workers: 8,
    inProcess: true,
    edgeArgs: ['--keep-alive', '200ms'],
  });
  [a, b] = [stack.agentUrl('scripted', 0), stack.agentUrl('scripted', 1)];
});
afterAll(() => stack?.stop());

const stream = (url, { message }, options?) =>
  record(rpcStream(url, 'SendStreamingMessage', { message }, options));
const subscribe = (url, id, options?) => record(rpcStream(url, 'SubscribeToTask', { id }, options));
const errorOf = async (url, { message }, options?) =>
  (await rpc(url, 'SendMessage', { message }, options)).error;
const keyed = (key) => ({ headers: { 'Idempotency-Key': key } });
const states = (responses) =>
  responses.flatMap(({ task, statusUpdate }) =>
    (task ?? statusUpdate) ? stateOf(task ?? statusUpdate) : [],
  );

describe('streams', () => {
  it('are declared on the card, and each frame holds exactly one kind of response', async () => {
    const card = await (await fetch(`${a}/.well-known/agent-card.json`)).json();
    expect(card.capabilities.streaming).toBe(true);
    const responses = await stream(a, script([['write', 'x']])).done;
    expect(responses.map((response) => Object.keys(response))).toEqual([
      ['task'],
      ['statusUpdate'],
      ['artifactUpdate'],
      ['statusUpdate'],
    ]);
    expect(JSON.stringify(responses)).not.toContain('"final"');
  });

  it('never cancel, fail or rerun a task by closing', async () => {
    const run = script([['gate'], ['write', 'x']]);
    const drop = new AbortController();
    const { task } = await stream(a, run, { signal: drop.signal }).opened();
    await run.noted('at gate');
    drop.abort();
    await subscribe(b, task.id).opened();
    run.open();
    expect(textIn(await taskWhen(b, task.id, 'COMPLETED'))).toBe('x');
    expect([run.notes('started').length, run.notes('aborted').length]).toEqual([1, 0]);
  });

  it('replay nothing without the extension, even with Last-Event-ID', async () => {
    const run = script([['count', 5], ['gate']]);
    const { id } = await submit(a, run);
    await taskWhen(a, id, (task) => textIn(task) === lines(5));
    const subscriber = subscribe(b, id, { headers: { 'Last-Event-ID': '1' } });
    expect(textIn((await subscriber.opened()).task)).toBe(lines(5));
    run.open();
    expect(await subscriber.done).toHaveLength(2);
  });

  it.each(['GET', 'POST'])(
    'open with %s over REST, and errors before the first frame are plain JSON',
    async (method) => {
      const run = script([['gate']]);
      const { id } = await submit(a, run);
      const open = () => fetch(`${b}/tasks/${id}:subscribe`, { method, headers: { 'A2A-Version': '1.0' } });
      const frames = sseFrames(await open());
      expect((await frames.next()).value.data.task.id).toBe(id);
      run.open();
      for await (const { data } of frames) expect(data.statusUpdate.taskId).toBe(id);
      const late = await open();
      expect([late.status, (await late.json()).error.details[0].reason]).toEqual([
        400,
        'UNSUPPORTED_OPERATION',
      ]);
    },
  );

  it('close after a change to INPUT_REQUIRED', async () => {
    expect(states(await stream(a, script([['ask', 'Well?']])).done)).toEqual([
      'SUBMITTED',
      'WORKING',
      'INPUT_REQUIRED',
    ]);
  });

  it('stay open through AUTH_REQUIRED while the run is alive, and close when it is not', async () => {
    const run = script([['requireAuth', 'Sign in'], ['gate'], ['write', 'x']]);
    const alive = stream(a, run);
    await until(() => states(alive.responses).includes('AUTH_REQUIRED'));
    run.open();
    expect(states(await alive.done)).toEqual([
      'SUBMITTED',
      'WORKING',
      'AUTH_REQUIRED',
      'WORKING',
      'COMPLETED',
    ]);
    expect(states(await stream(a, script([['requireAuth', 'Sign in']])).done).at(-1)).toBe('AUTH_REQUIRED');
  });

  it('carry comments when quiet, and headers that stop proxies buffering', async () => {
    const { id } = await send(a, script([['ask', 'Well?']]));
    const response = await postRpc(a, 'SubscribeToTask', { id });
    expect(Object.fromEntries(response.headers)).toMatchObject({
      'content-type': 'text/event-stream',
      'cache-control': 'no-cache, no-transform',
      'x-accel-buffering': 'no',
    });
    let text = '';
    for await (const piece of response.body.pipeThrough(new TextDecoderStream()))
      if (/^:/m.test((text += piece))) break;
    expect(text).toMatch(/\n\n: keep-alive\n\n/);
  });

  it('may be one Message and no task, which a retry gets again', async () => {
    const url = stack.agentUrl('chat');
    const run = script([['reply', 'Hello']]);
    const [only, ...more] = await stream(url, run).done;
    expect([only.message.parts, only.message.taskId, more]).toEqual([[{ text: 'Hello' }], undefined, []]);
    expect(await rpcResult(url, 'SendMessage', { message: run.message })).toEqual(only);
    expect(await stream(url, run).done).toEqual([only]);
    expect(run.notes('started')).toHaveLength(1);
    expect((await rpcResult(url, 'ListTasks', {})).tasks).toEqual([]);
    expect(states(await stream(url, script([['write', 'x']])).done)).toEqual([
      'SUBMITTED',
      'WORKING',
      'COMPLETED',
    ]);
  });
});

describe('artifacts', () => {
  it('start without append, grow with it, keep their parts as emitted, and can be replaced', async () => {
    const responses = await stream(
      a,
      script([
        ['write', 'a'],
        ['write', 'b'],
        ['replace', 'c'],
        ['end', 'd'],
        ['write', 'e', 'next'],
      ]),
    ).done;
    const chunks = responses.flatMap(({ artifactUpdate }) => artifactUpdate ?? []);
    expect(chunks.map(({ append }) => append)).toEqual([undefined, true, undefined, true, undefined]);
    expect(chunks.map(({ lastChunk }) => lastChunk)).toEqual([
      undefined,
      undefined,
      undefined,
      true,
      undefined,
    ]);
    const task = await rpcResult(b, 'GetTask', { id: responses[0].task.id });
    expect(task.artifacts.map(({ parts }) => parts)).toEqual([
      [{ text: 'c' }, { text: 'd' }],
      [{ text: 'e' }],
    ]);
    expect(task.artifacts).toEqual(rebuild(responses).artifacts);
  });

  it('are kept by a canceled task though they never had a last chunk', async () => {
    const { id } = await submit(a, script([['write', 'so far'], ['gate']]));
    await taskWhen(a, id, textIn);
    expect(textIn(await rpcResult(b, 'CancelTask', { id }))).toBe('so far');
  });

  it('can all be read as soon as a terminal state can be seen', async () => {
    const { id } = await submit(a, script([['count', 5000]]));
    expect(textIn(await taskWhen(b, id, 'COMPLETED'))).toBe(lines(5000));
  });

  it.each([90_000, 800_000, 5_000_000])('return a raw part of %i bytes unchanged', async (size) => {
    const raw = randomBytes(size).toString('base64');
    const { message } = script([['echo']]);
    message.parts.push({ raw, filename: 'blob.bin' });
    const { id, artifacts } = await send(a, { message });
    await rpcResult(a, 'ListTasks', { pageSize: 1, historyLength: 0 });
    const stored = await rpcResult(b, 'GetTask', { id });
    expect(
      [artifacts[0].parts[0], stored.artifacts[0].parts[0], stored.history[0].parts[1]].map(
        (part) => part.raw === raw,
      ),
    ).toEqual([true, true, true]);
  });

  it('round-trip NUL and half a surrogate pair, and the projector goes on', async () => {
    const odd = 'a\0b\ud83d';
    const parts = [{ text: odd }, { data: { [odd]: odd }, metadata: { [odd]: 1 } }];
    const { message } = script([['echo']], { contextId: odd, messageId: odd });
    message.parts.push(...parts);
    const task = await send(a, { message });
    expect(task.artifacts[0].parts).toEqual(parts);
    expect((await rpcResult(b, 'ListTasks', { contextId: odd, includeArtifacts: true })).tasks).toEqual([
      task,
    ]);
  });
});

describe('submitting', () => {
  it('the same key and message gives the same task, and runs nothing again', async () => {
    const run = script([['write', 'x']]);
    const first = await send(a, run);
    expect(await send(b, run)).toEqual(first);
    expect(await stream(b, run).done).toEqual([{ task: first }]);
    expect(run.notes('started')).toHaveLength(1);
  });

  it('the same key with another message is refused, and told to use a new id', async () => {
    const first = script([]);
    await send(a, first);
    const error = await errorOf(b, script([], { messageId: first.message.messageId }));
    expect(error).toMatchObject({ code: -32602, message: expect.stringContaining('Use a new id') });
  });

  it('a message id counts within its context and its agent', async () => {
    const { message } = script([]);
    const sends = [
      [a, 'one'],
      [a, 'two'],
      [stack.agentUrl('chat'), 'one'],
    ].map(([url, contextId]) => send(url, { message: { ...message, contextId } }));
    expect(new Set((await Promise.all(sends)).map(({ id }) => id)).size).toBe(3);
  });

  it('Idempotency-Key comes before the message id', async () => {
    const [key, run] = [randomUUID(), script([])];
    const { id } = await send(a, run, keyed(key));
    expect((await send(b, { message: { ...run.message, messageId: 'regenerated' } }, keyed(key))).id).toBe(
      id,
    );
    expect((await send(b, run, keyed(randomUUID()))).id).not.toBe(id);
    expect((await errorOf(b, script([]), keyed(key))).code).toBe(-32602);
  });

  it('with header-only dedupe, a reused message id is a new task', async () => {
    const [url, run] = [stack.agentUrl('reuser'), script([])];
    expect((await send(url, run)).id).not.toBe((await send(url, run)).id);
    expect((await send(url, run, keyed('k'))).id).toBe((await send(url, run, keyed('k'))).id);
  });

  it('a key that a follow-up used cannot go to another task, or start one', async () => {
    const key = randomUUID();
    const [one, two] = await Promise.all([1, 2].map(() => send(a, script([['ask', '?']]))));
    await send(a, script([], { taskId: one.id }), keyed(key));
    expect((await errorOf(b, script([], { taskId: two.id }), keyed(key))).code).toBe(-32602);
    expect((await errorOf(b, script([]), keyed(key))).code).toBe(-32602);
  });

  it('a rerun is a new task that can read the one it names, and the earlier tasks of its context', async () => {
    const [first, unrelated] = await Promise.all([send(a, script([])), send(a, script([]))]);
    const second = await send(b, script([], { contextId: first.contextId }));
    const rerun = await send(
      a,
      script([['report']], { contextId: first.contextId, referenceTaskIds: [unrelated.id, 'unknown'] }),
    );
    expect(rerun.artifacts[0].parts[0].data).toMatchObject({
      earlier: [first.id, second.id],
      referenced: [unrelated.id],
    });
  });
});

describe('turns', () => {
  it('a message to a running task is refused as busy, and to a finished one as finished', async () => {
    const run = script([['gate']]);
    const { id } = await submit(a, run);
    expect(await errorOf(b, script([], { taskId: id }))).toMatchObject({
      code: -32004,
      message: expect.stringContaining('busy'),
    });
    run.open();
    await taskWhen(a, id, 'COMPLETED');
    expect(await errorOf(b, script([], { taskId: id }))).toMatchObject({
      code: -32004,
      message: expect.stringContaining('completed'),
    });
  });

  it('an answer starts the next turn, which sees the conversation, the artifacts and its memory', async () => {
    const { id } = await send(
      a,
      script([
        ['write', 'one;'],
        ['ask', 'Well?', { cart: [1] }],
      ]),
    );
    const task = await send(b, script([['write', 'two'], ['report']], { taskId: id }));
    expect(textIn(task)).toBe('one;two');
    const artifacts = [{ artifactId: 'out', parts: [{ text: 'one;' }] }];
    expect(task.artifacts[1].parts[0].data).toMatchObject({
      turn: 2,
      messages: 3,
      memory: { cart: [1] },
      artifacts,
      caller: { subject: 'anonymous' },
    });
    expect(JSON.stringify(task.history[1])).not.toContain('cart');
  });

  it('the same follow-up, during its turn and after it, is one history entry and one turn', async () => {
    const { id, contextId } = await send(a, script([['ask', 'Well?']]));
    const answer = script([['gate']], { taskId: id });
    await submit(a, answer);
    expect((await submit(b, { message: { ...answer.message, contextId } })).id).toBe(id);
    answer.open();
    await taskWhen(a, id, 'COMPLETED');
    const { history } = await send(b, answer);
    expect(history.filter(({ messageId }) => messageId === answer.message.messageId)).toHaveLength(1);
    expect(answer.notes('started')).toHaveLength(1);
  });

  it('of two answers at once, one wins', async () => {
    const { id } = await send(a, script([['ask', 'Well?']]));
    const errors = await Promise.all([a, b].map((url) => errorOf(url, script([], { taskId: id }))));
    expect(errors.flatMap((error) => error?.code ?? [])).toEqual([-32004]);
  });

  it('an answer replaces a run that waits for credentials', async () => {
    const run = script([['requireAuth', 'Sign in'], ['gate']]);
    const waiting = await send(a, run);
    expect(stateOf(waiting)).toBe('AUTH_REQUIRED');
    expect(stateOf(await send(b, script([], { taskId: waiting.id })))).toBe('COMPLETED');
    expect((await run.noted('aborted')).why).toBe('replaced');
  });

  it('an agent that throws fails its task with a plain message', async () => {
    const task = await send(a, script([['throw', 'password=hunter2']]));
    expect([stateOf(task), task.metadata]).toEqual(['FAILED', { 'tidemark/reason': 'agent-error' }]);
    expect(JSON.stringify(task.status)).not.toContain('hunter2');
  });
});

describe('cancel', () => {
  it('aborts the run on whichever of eight workers has it', async () => {
    const runs = Array.from({ length: 16 }, () => script([['gate']]));
    const tasks = await Promise.all(runs.map((run) => submit(a, run)));
    await Promise.all(runs.map((run) => run.noted('at gate')));
    await Promise.all(tasks.slice(1).map(({ id }) => rpcResult(b, 'CancelTask', { id })));
    for (const run of runs.slice(1)) expect((await run.noted('aborted')).why).toBe('canceled');
    expect(runs[0].notes('aborted')).toEqual([]);
    runs[0].open();
  });

  it('returns a canceled task again, and refuses any other terminal state', async () => {
    const { id } = await send(a, script([['ask', 'Well?']]));
    const canceled = await rpcResult(a, 'CancelTask', { id });
    expect(await rpcResult(b, 'CancelTask', { id })).toEqual(canceled);
    expect((await rpc(a, 'CancelTask', { id: (await send(a, script([]))).id })).error.code).toBe(-32002);
  });
});

describe('ListTasks', () => {
  it('finds a task at once, and filters and pages newest first', async () => {
    const url = stack.agentUrl('listed');
    const list = (params) => rpcResult(stack.agentUrl('listed', 1), 'ListTasks', params);
    const ids = ({ tasks }) => tasks.map(({ id }) => id);
    const made = [];
    for (let index = 0; index < 5; index += 1) {
      const task = await send(
        url,
        script([['write', 'x'], ...(index % 2 ? [['ask', '?']] : [])], {
          contextId: index < 2 ? 'early' : 'late',
        }),
      );
      made.unshift(task);
      expect(ids(await list({}))).toContain(task.id);
    }
    const all = made.map(({ id }) => id);
    const first = await list({ pageSize: 3 });
    await send(url, script([['throw', 'arrives between pages']], { contextId: 'other' }));
    const second = await list({ page_size: 3, page_token: first.nextPageToken });
    expect([...ids(first), ...ids(second)]).toEqual(all);
    expect([first.totalSize, first.pageSize, second.nextPageToken]).toEqual([5, 3, '']);
    expect(ids(await list({ contextId: 'early' }))).toEqual(all.slice(3));
    expect(ids(await list({ status: 'TASK_STATE_INPUT_REQUIRED' }))).toEqual([all[1], all[3]]);
    expect(ids(await list({ contextId: 'late', statusTimestampAfter: made[1].status.timestamp }))).toEqual(
      all.slice(0, 2),
    );
    expect(first.tasks[0]).not.toHaveProperty('artifacts');
    const { history: _, ...bare } = made[0];
    expect((await list({ contextId: 'late', includeArtifacts: true, historyLength: 0 })).tasks[0]).toEqual(
      bare,
    );
  });
});
