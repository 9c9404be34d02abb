import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { defineAgent } from 'tidemark/agent';
import { pastTaskSchema, searchResultSchema, timelineSchema } from '#features/audit/api';
import { digestOf } from '#features/auth';
import { ageTask, eraseTask, setHold } from '#features/retention';
import { RESUME_EXTENSION, State } from '#rules/protocol';
import type { Broker } from '#stores/jetstream';
import type { TaskLog } from '#stores/log';
import {
  collect,
  rpcResult,
  rpcStream,
  scratchDir,
  startStack,
  until,
  userMessage,
} from '../support/index.js';
import type { Stack, Wire } from '../support/index.js';
import { chunk, connect, finishedTask, mixedTask, newAgent, ScriptedTask, status } from './scripted-log.js';

const OPERATOR = { actor: { role: 'operator', id: 'olga' }, reason: 'case 12' } as const;
const CALLERS = {
  'owner-4': {},
  'owner-5': {},
  ann: {},
  aud: { roles: ['auditor'] },
  narrow: { roles: ['auditor'], agents: ['left'] },
};
type Who = keyof typeof CALLERS;

const writer = defineAgent<boolean>({
  id: 'writer',
  card: { name: 'Writer', description: 'Streams, asks, and streams again.' },
  async run(task) {
    const [text, table] = [task.artifact('text', { name: 'draft' }), task.artifact('table')];
    await task.status(`turn ${task.turn}`, { metadata: { [`turn${task.turn}`]: true } });
    await task.step('look up', () => 'private result');
    for (let n = 0; n < 6; n += 1)
      await Promise.all([text.write(`${n} \0\ud83d`), table.write({ data: { n } })]);
    if (!task.memory) return task.ask('Go on?', { remember: true });
    await text.replace('rewritten');
    await text.end(' and done');
    return 'Finished.';
  },
});

let stack: Stack;
let broker: Broker;
let left: TaskLog;
let right: TaskLog;

const tokenOf = (who: Who) => `key-of-${who}-0123456789abcdef0123456789`;
const as = (who: Who) => ({ Authorization: `Bearer ${tokenOf(who)}` });

async function get(who: Who, path: string): Promise<Wire> {
  const response = await fetch(`${stack.edge().url}/history/${path}`, { headers: as(who) });
  return response.json();
}

async function everyPage(who: Who, path: string, key: 'entries' | 'tasks') {
  const items: Wire[] = [];
  let pageToken = '';
  do {
    const page = await get(who, `${path}&pageToken=${pageToken}`);
    (key === 'entries' ? timelineSchema : searchResultSchema).parse(page);
    items.push(...page[key]);
    pageToken = page.nextPageToken;
  } while (pageToken);
  return items;
}

const pathOf = ({ log, id }: ScriptedTask) => `agents/${log.agent}/tasks/${id}`;
const timeline = (who: Who, task: ScriptedTask, pageSize = 100) =>
  everyPage(who, `${pathOf(task)}/events?pageSize=${pageSize}`, 'entries');

/** The A2A rules for a stream's frames, written apart from the product's fold. */
function clientFold(before: Wire, frame: Wire): Wire {
  const task = structuredClone(frame.task ?? before);
  const update = frame.statusUpdate ?? frame.artifactUpdate;
  const { [RESUME_EXTENSION]: mark, ...metadata } = { ...task.metadata, ...update?.metadata };
  task.metadata = Object.keys(metadata).length > 0 ? metadata : undefined;
  if (frame.statusUpdate) {
    task.status = update.status;
    task.history.push(...[mark.message, update.status.message].filter(Boolean));
  } else if (update) {
    task.artifacts ??= [];
    const at = task.artifacts.findIndex(({ artifactId }: Wire) => artifactId === update.artifact.artifactId);
    if (update.append) task.artifacts[at].parts.push(...update.artifact.parts);
    else task.artifacts[at < 0 ? task.artifacts.length : at] = structuredClone(update.artifact);
  }
  return task;
}

beforeAll(async () => {
  const keyFile = join(scratchDir('keys'), 'keys.json');
  const keys = Object.entries(CALLERS).map(([subject, grant]) => ({
    subject,
    sha256: digestOf(tokenOf(subject as Who)),
    ...grant,
  }));
  writeFileSync(keyFile, JSON.stringify(keys));
  stack = await startStack({ agents: [writer], inProcess: true, edgeArgs: ['--api-keys', keyFile] });
  broker = await connect(stack.natsUrl);
  [left, right] = await Promise.all([newAgent(broker, 'left'), newAgent(broker, 'right')]);
  await Promise.all(['left', 'right'].map((agent) => stack.serves(agent)));
});

afterAll(async () => {
  await broker.close();
  await stack.stop();
});

describe.concurrent('time travel', () => {
  it("equals the client's fold at every frame of a recorded stream", async () => {
    const url = stack.agentUrl('writer');
    const headers = { ...as('ann'), 'A2A-Extensions': RESUME_EXTENSION };
    const first = await collect(
      rpcStream(url, 'SendStreamingMessage', { message: userMessage('write') }, { headers }),
    );
    const id = first[0]!.data.result.task.id;
    await rpcResult(url, 'SendMessage', { message: userMessage('yes', { taskId: id }) }, { headers });
    const resumed = { headers: { ...headers, 'Last-Event-ID': first.at(-1)!.id! } };
    const frames = [...first, ...(await collect(rpcStream(url, 'SubscribeToTask', { id }, resumed)))];
    expect(frames.map((frame) => Number(frame.id))).toEqual(frames.map((_, at) => at + 1));
    expect(frames.length).toBeGreaterThan(30);

    let folded;
    for (const frame of frames) {
      folded = clientFold(folded, frame.data.result);
      const past = pastTaskSchema.parse(await get('ann', `agents/writer/tasks/${id}?generation=${frame.id}`));
      expect(past.task).toEqual(folded);
    }
    expect(await rpcResult(url, 'GetTask', { id }, { headers: as('ann') })).toEqual(folded);
  });

  it('to a time gives the task after the last commit up to then', async () => {
    const task = await ScriptedTask.submit(left);
    const times = [];
    for (const text of ['a', 'b', 'c']) {
      const now = Date.now();
      await until(() => Date.now() > now + 1);
      times.push((await task.write([chunk('out', text), status(State.working)])).head.status.timestamp);
    }
    const at = (time: number) => get('aud', `${pathOf(task)}?at=${new Date(time).toISOString()}`);
    expect(await at(Date.parse(times[1]!))).toMatchObject({ generation: 5, lastGeneration: 7, at: times[1] });
    expect((await at(Date.parse(times[1]!) - 1)).task.artifacts[0].parts).toEqual([{ text: 'a' }]);
    expect((await at(0)).error.message).toMatch(/did not exist until/);
  });

  it('on a folded task keeps statuses and messages, and says that the chunks are gone', async () => {
    const task = await mixedTask(left, 3);
    const states = () =>
      Promise.all(
        Array.from({ length: task.head.generation }, (_, at) =>
          get('aud', `${pathOf(task)}?generation=${at + 1}`),
        ),
      );
    const before = await states();
    await ageTask(left, task.id, { stage: 'folded', ...OPERATOR });
    const after = await states();
    expect(after.at(-1)).toEqual(before.at(-1));
    expect(after.slice(0, -1)).toEqual(
      before.slice(0, -1).map((past) => ({
        ...past,
        task: { ...past.task, artifacts: undefined },
        partial: past.task.artifacts && true,
      })),
    );
  });
});

describe.concurrent('a timeline', () => {
  it('shows an owner the public events, and an auditor also attempts, workers and steps', async () => {
    const task = await mixedTask(left, 5);
    const [owners, auditors] = [await timeline('owner-5', task), await timeline('aud', task)];
    expect(owners.map(({ generation }) => generation)).toEqual([1, 2, 3, 4, 5]);
    expect(JSON.stringify(owners)).not.toMatch(/worker-1|fetch|fingerprint/);
    expect(auditors.filter(({ generation }) => !generation).map(({ event }) => event)).toEqual([
      { type: 'claimed', attempt: 1, worker: 'worker-1' },
      { type: 'step-began', step: 'fetch#1', name: 'fetch' },
      { type: 'claimed', attempt: 2, worker: 'worker-1' },
      { type: 'step-finished', step: 'fetch#1' },
    ]);
  });

  it('tells only an auditor who canceled, who erased and why', async () => {
    const task = await ScriptedTask.submit(left, { owner: 'ann' });
    await task.write([status(State.canceled)], { role: 'caller', id: 'boss' });
    const last = async (who: Who) => (await timeline(who, task)).at(-1);
    expect([(await last('ann')).actor, (await last('aud')).actor]).toEqual([
      { role: 'caller' },
      { role: 'caller', id: 'boss' },
    ]);
    await eraseTask(left, task.id, OPERATOR);
    expect(await timeline('ann', task)).toEqual([
      { at: expect.any(String), actor: { role: 'operator' }, event: { type: 'aged', stage: 'erased' } },
    ]);
    expect(await last('aud')).toMatchObject({
      actor: OPERATOR.actor,
      event: { stage: 'erased', reason: 'case 12' },
    });
    expect((await get('ann', `${pathOf(task)}?generation=1`)).error.message).toMatch(/was erased/);
  });

  it('is the same in pages of any size, before and after retention', async () => {
    const task = await mixedTask(left, 1);
    await setHold(left, task.id, true, OPERATOR);
    await setHold(left, task.id, false, OPERATOR);
    const original = await timeline('aud', task);
    for (const stage of [undefined, 'folded', 'expired'] as const) {
      if (stage) await ageTask(left, task.id, { stage, ...OPERATOR });
      const whole = await timeline('aud', task);
      for (const size of [1, 3]) expect(await timeline('aud', task, size)).toEqual(whole);
      const lasting = (entries: Wire[]) =>
        entries.filter(({ event }) => !['artifact', 'chunks', 'aged'].includes(event.type));
      expect(lasting(whole)).toEqual(lasting(original));
    }
    const aged = await timeline('aud', task);
    expect(aged.flatMap(({ event }) => event.stage ?? [])).toEqual(['folded', 'expired']);
    expect(aged.flatMap(({ event }) => event.count ?? [])).toEqual([2, 10, 1]);
  });

  it("of another caller's task cannot be told from that of a missing one", async () => {
    const task = await finishedTask(right, { owner: 'owner-4' });
    const missing = await get('ann', 'agents/right/tasks/00000000-0000-8000-8000-000000000000/events');
    expect(missing.error.code).toBe(404);
    for (const path of ['/events', '', '?generation=99'])
      expect(await get('ann', pathOf(task) + path)).toEqual(missing);
    expect((await get('narrow', `${pathOf(task)}/events`)).error).toEqual(missing.error);
    for (const path of ['tasks', pathOf(task), `${pathOf(task)}/events`])
      expect((await fetch(`${stack.edge().url}/history/${path}`)).status).toBe(401);
  });
});

describe.concurrent('the history API', () => {
  it('searches across agents by owner, state, context and period, within what the caller may see', async () => {
    const tasks: ScriptedTask[] = [];
    for (let index = 0; index < 9; index += 1) {
      const task = await ScriptedTask.submit(index % 3 ? left : right, {
        owner: `owner-${4 + (index % 2)}`,
        contextId: 'searched',
      });
      tasks.unshift(await task.write([status(index < 3 ? State.failed : State.completed)]));
      await until(() => Date.now() > Date.parse(task.head.status.timestamp));
    }
    await until(async () => (await get('aud', 'tasks?contextId=searched&state=completed')).totalSize === 6);
    const found = async (who: Who, query = '') =>
      (await everyPage(who, `tasks?contextId=searched&pageSize=2&${query}`, 'tasks')).map(({ id }) => id);
    const ids = (some: ScriptedTask[]) => some.map(({ id }) => id);
    const timeOf = (at: number) => tasks[at]!.head.status.timestamp;
    expect(await found('aud')).toEqual(ids(tasks));
    expect(await found('aud', 'state=failed')).toEqual(ids(tasks.slice(6)));
    expect(await found('aud', `since=${timeOf(5)}&until=${timeOf(2)}`)).toEqual(ids(tasks.slice(3, 6)));
    const ofOwner = ids(tasks.filter(({ head }) => head.owner === 'owner-4'));
    expect([await found('aud', 'owner=owner-4'), await found('owner-4')]).toEqual([ofOwner, ofOwner]);
    const ofLeft = ids(tasks.filter(({ log }) => log === left));
    expect([await found('aud', 'agent=left'), await found('narrow')]).toEqual([ofLeft, ofLeft]);
    expect((await get('ann', 'tasks?owner=owner-4')).error.code).toBe(403);
  });

  it('names the parameter that is wrong', async () => {
    const path = pathOf(await finishedTask(right, { owner: 'ann' }));
    const wrong = {
      'tasks?state=done': 'state',
      'tasks?since=2026-03-01T10:00': 'since',
      'tasks?until=2026-02-30': 'until',
      'tasks?ower=ann': 'ower',
      'tasks?owner=a&owner=b': 'owner',
      'tasks?pageToken=x': 'pageToken',
      [`${path}/events?pageSize=0`]: 'pageSize',
      [`${path}?generation=5`]: 'generation',
      [`${path}?generation=1.5`]: 'generation',
      [`${path}?generation=1&at=2099-01-01`]: 'at',
    };
    for (const [request, field] of Object.entries(wrong))
      expect((await get('ann', request)).error, request).toMatchObject({
        code: 400,
        message: expect.stringMatching(`^${field}: `),
      });
  });

  it('serves every path of its OpenAPI description, whose references all resolve', async () => {
    const text = await (await fetch(`${stack.edge().url}/history/openapi.json`)).text();
    const { paths, components } = JSON.parse(text);
    for (const [, name] of text.matchAll(/"\$ref":"([^"]*)"/g))
      expect(components.schemas).toHaveProperty([name!.replace('#/components/schemas/', '')]);
    const { id } = await finishedTask(right);
    expect(Object.keys(paths)).toHaveLength(5);
    for (const path of Object.keys(paths)) {
      const url = stack.edge().url + path.replace('{agent}', 'right').replace('{taskId}', id);
      expect((await fetch(url, { headers: as('aud') })).status).toBe(200);
    }
  });

  it('is what `tidemark history` shows: a timeline with no terminal codes, a past state and a replay', async () => {
    const { id } = await finishedTask(right, { owner: 'ann', text: 'hi \x1b[2J' }, ['one ', 'two']);
    const history = (...args: string[]) =>
      stack.cli(['history', id, '--url', stack.edge().url, '--token', tokenOf('aud'), ...args]);
    const [table, past, replay] = await Promise.all([
      history(),
      history('--generation', '3'),
      history('--replay', '--speed', '100'),
    ]);
    expect(table.stdout).toMatch(
      /caller ann +submitted "hi \\u001b\[2J"\n.*worker worker-1 +attempt 1 began/,
    );
    expect([past.stdout, replay.stdout, replay.code]).toEqual(['one ', 'one two', 0]);
  });
});
