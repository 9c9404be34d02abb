import { createHash } from 'node:crypto';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { defineAgent } from 'tidemark/agent';
import { verifyLog } from '#features/audit';
import { catchUp, rebuild } from '#features/rebuild';
import { ageTask, ARTIFACT_DIGESTS, clearNoted, eraseTask, setHold } from '#features/retention';
import { Mark, RESUME_EXTENSION, State } from '#rules/protocol';
import { BrokerUnavailableError, type Broker } from '#stores/jetstream';
import { ensureAgentStreams, TaskLog } from '#stores/log';
import { setPolicy, type AgentPolicy } from '#stores/registry';
import { Snapshots } from '#stores/snapshots';
import { collect, rpc, rpcResult, rpcStream, startStack, until, userMessage } from '../support/index.js';
import type { Stack, Wire } from '../support/index.js';
import {
  chunk,
  connect,
  finishedTask,
  inParallel,
  mixedTask,
  newAgent,
  ScriptedTask,
  silent,
  status,
} from './scripted-log.js';
import { expectSound, storedRows } from './soundness.js';

const OPERATOR = { actor: { role: 'operator', id: 'tester' } } as const;

const runs: string[] = [];
const stopped: string[] = [];
const echo = defineAgent({
  id: 'echo',
  card: { name: 'Echo', description: 'Repeats its message: once, or until it is stopped.' },
  async run(task) {
    runs.push(task.id);
    task.signal.addEventListener('abort', () => stopped.push(task.id));
    do await task.artifact('out').write(task.text);
    while (task.text === 'for ever' && (await task.step('pace', () => true)));
  },
});

let stack: Stack;
let broker: Broker;
let snapshots: Snapshots;

beforeAll(async () => {
  stack = await startStack({
    agents: [echo],
    inProcess: true,
    edgeArgs: ['--secret', 'ab'.repeat(32), '--allow-webhooks', '127.0.0.1'],
  });
  broker = await connect(stack.natsUrl);
  snapshots = await Snapshots.open({ databaseUrl: stack.databaseUrl }, silent);
  await snapshots.started();
});

afterAll(async () => {
  await snapshots.close();
  await broker.close();
  await stack.stop();
});

async function served(id: string) {
  const log = await newAgent(broker, id);
  await stack.serves(id);
  return log;
}

/** No projector follows it. */
async function unregistered(id: string) {
  await ensureAgentStreams(broker, id);
  return new TaskLog(broker, id);
}

const getTask = ({ agent }: TaskLog, id: string) => rpc(stack.agentUrl(agent), 'GetTask', { id });
const retain = ({ agent }: TaskLog, retention: AgentPolicy['retention']) =>
  setPolicy(broker, agent, { retention });
const reaches = (log: TaskLog, id: string, stage: string) =>
  until(
    async () => (await snapshots.loadHead(log.agent, id))?.aged?.stage === stage,
    30_000,
    `${id} to be ${stage}`,
  );
const streamState = async (name: string) => (await broker.api<Wire>(`STREAM.INFO.${name}`)).state;

const rowsOf = (taskId: string) => storedRows(stack.databaseUrl, taskId);

describe.concurrent('retention', () => {
  it('folds, expires and removes a finished task, freeing space each time, and leaves a waiting one whole', async () => {
    const log = await served('stages');
    const [finished, waiting] = [
      await ScriptedTask.submit(log, { text: 'the request' }),
      await ScriptedTask.submit(log),
    ];
    await waiting.write([chunk('draft', 'so far'), status(State.inputRequired, 'which one?')]);
    const file = Buffer.alloc(600_000, 'file');
    await finished.write([
      status(State.working, 'busy'),
      chunk('file', { raw: file.toString('base64') }),
      chunk('log', '\ud83d'),
    ]);
    for (let n = 0; n < 40; n += 1) await finished.write([chunk('log', n === 0 ? '\ude00' : 'line', true)]);
    await finished.write([status(State.completed, 'done')]);
    const [whole, question] = [
      (await getTask(log, finished.id)).result,
      (await getTask(log, waiting.id)).result,
    ];
    expect(question.artifacts).toHaveLength(1);
    const space = async () => (await log.state()).bytes + (await streamState(log.names.blobStream)).bytes;
    let used = await space();
    const age = async (retention: AgentPolicy['retention'], stage: string) => {
      await retain(log, retention);
      await reaches(log, finished.id, stage);
      await until(async () => (await space()) < used);
      used = await space();
      const before = await getTask(log, finished.id);
      await expectSound(log, snapshots);
      await rebuild(log, snapshots);
      expect([(await getTask(log, finished.id)).result, (await getTask(log, waiting.id)).result]).toEqual([
        before.result,
        question,
      ]);
      return before;
    };

    expect((await age({ foldAfter: 0, expireAfter: 3_600_000 }, 'folded')).result).toEqual(whole);
    const headers = { 'A2A-Extensions': RESUME_EXTENSION, 'Last-Event-ID': '5' };
    const [snapshot] = await collect(
      rpcStream(stack.agentUrl('stages'), 'SubscribeToTask', { id: finished.id }, { headers }),
    );
    expect(snapshot!.data.result.task.metadata[RESUME_EXTENSION]).toMatchObject({ gap: true });

    const sha256 = (content: string | Buffer) => createHash('sha256').update(content).digest('hex');
    const digests = [
      { artifactId: 'file', parts: 1, bytes: file.length, sha256: sha256(file) },
      { artifactId: 'log', parts: 41, bytes: 160, sha256: sha256(`😀${'line'.repeat(39)}`) },
    ];
    const metadata = { [Mark.expired]: expect.any(String), [ARTIFACT_DIGESTS]: digests };
    expect((await age({ expireAfter: 0 }, 'expired')).result).toEqual({
      ...whole,
      artifacts: undefined,
      metadata,
    });
    expect((await streamState(log.names.blobStream)).messages).toBe(0);
    expect((await rowsOf(finished.id)).length).toBeLessThan(3000);

    expect((await age({ removeAfter: 0 }, 'removed')).error.code).toBe(-32001);
    expect(await rowsOf(finished.id)).not.toContain('the request');
    expect(await rpcResult(stack.agentUrl('stages'), 'ListTasks', {})).toMatchObject({
      totalSize: 1,
      tasks: [{ id: waiting.id }],
    });
  });

  it('and erasure stop at a legal hold, and go on once it is lifted', async () => {
    const log = await served('held');
    const [held, free] = [await finishedTask(log), await finishedTask(log)];
    await setHold(log, held.id, true, OPERATOR);
    await retain(log, { removeAfter: 0 });
    await reaches(log, free.id, 'removed');
    expect([
      await eraseTask(log, held.id, OPERATOR),
      await ageTask(log, held.id, { stage: 'folded', ...OPERATOR }),
    ]).toEqual(['on-hold', 'on-hold']);
    expect((await getTask(log, held.id)).result.artifacts).toHaveLength(1);
    await setHold(log, held.id, false, OPERATOR);
    await reaches(log, held.id, 'removed');
  });

  it('passes over a task that it cannot age', async () => {
    const log = await served('stuck');
    const malformed = await ScriptedTask.submit(log);
    await malformed.write([chunk('out', null as never), status(State.completed)]);
    const others = await inParallel(6, () => finishedTask(log));
    await retain(log, { expireAfter: 0 });
    for (const { id } of others) await reaches(log, id, 'expired');
    expect((await log.head(malformed.id))!.isRollup).toBe(false);
  });

  it('makes no reader of the stream skip commits', async () => {
    const log = await unregistered('skipping');
    const tasks = [];
    for (let n = 0; n < 12; n += 1) tasks.push(await finishedTask(log, {}, ['x'.repeat(400_000)]));
    const cursor = log.cursor({ after: 0 });
    const read = await cursor.next();
    expect(cursor.pending).toBeGreaterThan(0);
    await ageTask(log, tasks[0]!.id, { stage: 'expired', ...OPERATOR });
    read.push(...(await collect(cursor.toEnd())).flat());
    expect(read.map(({ seq }) => seq)).toEqual(Array.from({ length: 37 }, (_, at) => at + 1));
  });

  it('that dies at any request leaves a sound log, and its next run finishes the job', async () => {
    const log = await unregistered('killed');
    for (let allowed = 0, finished = false; !finished; allowed += 1) {
      const task = await finishedTask(log, { contextId: 'named' }, ['x'.repeat(530_000)]);
      let left = allowed;
      const dying: Broker = Object.create(broker, {
        request: {
          value: (...args: Parameters<Broker['request']>) =>
            left-- > 0 ? broker.request(...args) : Promise.reject(new BrokerUnavailableError('killed')),
        },
      });
      finished = await eraseTask(new TaskLog(dying, 'killed'), task.id, OPERATOR).then(
        () => true,
        () => false,
      );
      expect((await verifyLog(log)).findings.problems).toEqual([]);
      await clearNoted(log);
      expect(await eraseTask(log, task.id, OPERATOR)).toBeOneOf(['done', 'already']);
      expect((await streamState(log.names.blobStream)).messages).toBe(0);
    }
  });
});

describe.concurrent('erasing', () => {
  it('leaves a tombstone, no content in any store, and nothing for a late retry to run', async () => {
    const [log, url] = [new TaskLog(broker, 'echo'), stack.agentUrl('echo')];
    const message = userMessage(`SECRET ${'x'.repeat(600_000)}`, {
      contextId: 'private',
      metadata: { note: 'SECRET' },
    });
    const { id } = (await rpcResult(url, 'SendMessage', { message })).task;
    await until(async () => (await rowsOf(id)).includes('SECRET'));
    // No notifier runs, so nothing is sent there.
    await rpcResult(url, 'CreateTaskPushNotificationConfig', { taskId: id, url: `${stack.edge().url}/hook` });

    expect(await stack.cli(['erase', id, '--by', 'dpo', '--reason', 'request 7'])).toMatchObject({
      code: 0,
      stderr: '',
    });
    expect(await rowsOf(id)).not.toContain('SECRET');
    const tombstone = await collect(log.read(id));
    expect(tombstone).toMatchObject([{ commit: { actor: { role: 'operator', id: 'dpo' } } }]);
    expect(JSON.stringify(tombstone)).not.toContain('SECRET');
    for (const stream of [log.names.blobStream, log.names.indexStream, log.names.workStream, 'TM_PUSH']) {
      const { state } = await broker.api<Wire>(`STREAM.INFO.${stream}`, { subjects_filter: '>' });
      expect(Object.keys(state.subjects ?? {}).filter((subject) => subject.includes(id))).toEqual([]);
    }
    const { task } = await rpcResult(url, 'SendMessage', { message });
    expect(task).toEqual({
      id,
      contextId: 'private',
      status: { state: State.completed, timestamp: expect.any(String) },
      metadata: { [Mark.erased]: expect.any(String) },
    });

    await ageTask(log, id, { stage: 'removed', ...OPERATOR });
    expect((await rpc(url, 'SendMessage', { message })).error.code).toBe(-32001);
    expect(runs.filter((run) => run === id)).toHaveLength(1);
  });

  it('cancels a task that is writing flat out, which a hold does not disturb', async () => {
    const log = new TaskLog(broker, 'echo');
    const request = { message: userMessage('for ever'), configuration: { returnImmediately: true } };
    const { id } = (await rpcResult(stack.agentUrl('echo'), 'SendMessage', request)).task;
    await until(() => runs.includes(id));
    for (const on of [true, false]) expect(await setHold(log, id, on, OPERATOR)).toBe('done');
    const { generation } = (await log.head(id))!;
    await until(async () => (await log.head(id))!.generation > generation);
    expect(await eraseTask(log, id, OPERATOR)).toBe('done');
    await until(() => stopped.includes(id));
    expect((await getTask(log, id)).result.status.state).toBe(State.canceled);
    expect([(await collect(log.read(id))).length, runs.filter((run) => run === id).length]).toEqual([1, 1]);
  });

  it("takes all of an owner's tasks and nobody else's, a damaged one too, with no projector running", async () => {
    const log = await unregistered('owners');
    await setPolicy(broker, 'owners', { team: 'none' });
    const tasks = await inParallel(56, (index) => mixedTask(log, index));
    await broker.store(`${log.names.log}.${tasks[10]!.id}`, 'garbage');
    await setHold(log, tasks[17]!.id, true, OPERATOR);
    await catchUp(log, snapshots);
    const { code, stdout, stderr } = await stack.cli(['erase', '--agent', 'owners', '--owner', 'owner-3']);
    expect([code, stdout, stderr]).toEqual([
      1,
      expect.stringContaining('7 tasks erased'),
      expect.stringMatching(`${tasks[17]!.id} was NOT erased.*hold`),
    ]);
    for (const [index, { id }] of tasks.entries())
      expect((await rowsOf(id)).includes(`request ${index} `)).toBe(index % 7 !== 3 || index === 17);
    expect(await snapshots.faults('owners')).toEqual([]);
    await expectSound(log, snapshots);
  });
});
