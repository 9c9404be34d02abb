import fc from 'fast-check';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { discardSnapshots } from '#features/rebuild';
import { State } from '#rules/protocol';
import { isVisible, viewOf, type FoldedTask, type TaskEvent } from '#rules/task';
import type { Broker } from '#stores/jetstream';
import { agentLog, draftCommit, ensureAgentStreams, readTask, TaskLog } from '#stores/log';
import {
  askTrouble,
  BatchReader,
  currentPage,
  onAwaited,
  Projection,
  Snapshots,
  SnapshotsUnavailableError,
  type TaskQuery,
} from '#stores/snapshots';
import {
  chunk,
  claimed,
  connect,
  finishedTask,
  inParallel,
  mixedTask,
  newAgent,
  ScriptedTask,
  silent,
  status,
  WORKER,
} from '../audit/scripted-log.js';
import { query, startStack, until, type Stack } from '../support/index.js';

let stack: Stack;
let broker: Broker;
let snapshots: Snapshots;

beforeAll(async () => {
  stack = await startStack({ edges: 0, projectors: 2, inProcess: true, privatePostgres: true });
  broker = await connect(stack.natsUrl);
  snapshots = await Snapshots.open({ databaseUrl: stack.databaseUrl }, silent);
  await snapshots.started();
});

afterAll(async () => {
  await snapshots.close();
  await broker.close();
  await stack.stop();
});

async function caughtUp(log: TaskLog) {
  const { epoch, lastSeq } = await log.state();
  await until(async () => {
    const progress = await snapshots.progress(log.agent);
    return progress?.epoch === epoch && progress.seq === lastSeq;
  }, 30_000);
}

const plain = (task: FoldedTask | undefined) =>
  task && JSON.parse(JSON.stringify({ head: task.head, view: viewOf(task) }));

async function expectCurrent(log: TaskLog, tasks: { id: string }[]) {
  await caughtUp(log);
  for (const { id } of tasks)
    expect(plain(await snapshots.load(log.agent, id))).toEqual(plain(await readTask(log, id)));
}

const list = (log: TaskLog, filter: Partial<TaskQuery> = {}) =>
  snapshots.list(log.agent, { pageSize: 100, content: 'none', ...filter });

describe.concurrent('snapshots', () => {
  it('are hurried by a list that they are behind for, and by no other', async () => {
    const unprojected = new TaskLog(broker, 'unregistered');
    await ensureAgentStreams(broker, unprojected.key);
    const current = await newAgent(broker, 'caught-up');
    const hurried: string[] = [];
    for (const log of [current, unprojected]) {
      await finishedTask(log);
      if (log === current) await caughtUp(log);
      onAwaited(log, () => hurried.push(log.agent));
      await currentPage(agentLog(log), snapshots, { pageSize: 1, content: 'none' });
    }
    await until(() => hurried.length > 0);
    expect(hurried).toEqual(['unregistered']);
  });

  it('equal the fold of the log for every kind of task, with two projectors racing', async () => {
    const log = await newAgent(broker, 'mixed');
    await expectCurrent(log, await inParallel(80, (index) => mixedTask(log, index)));
    expect((await list(log)).total).toBe(70);
  });

  it('equal the fold wherever batches are cut', async () => {
    const event = fc.oneof(
      fc
        .tuple(fc.constantFrom('a', 'b', 'c\0'), fc.string({ unit: 'binary', maxLength: 3 }), fc.boolean())
        .map((args) => chunk(...args)),
      fc.string({ maxLength: 2 }).map((text) => status(State.working, text)),
    );
    const commits = fc.array(fc.tuple(fc.array(event, { minLength: 1, maxLength: 4 }), fc.boolean()));
    // Unregistered, so that the running projectors leave it alone.
    await ensureAgentStreams(broker, 'cut');
    const log = new TaskLog(broker, 'cut');
    await snapshots.projections.startOver('cut', (await log.state()).epoch, undefined);
    const projection = await Projection.open(
      snapshots.projections,
      log,
      (await snapshots.projections.live('cut'))!,
    );
    const reader = new BatchReader(log, 0);
    const project = async () => projection.apply(await reader.next({ waitMs: 5000 }));
    const property = fc.asyncProperty(commits, async (script) => {
      const task = await ScriptedTask.submit(log);
      for (const [events, cut] of script) {
        if (cut) await project();
        await task.write(events);
      }
      while (projection.progress.seq < task.head.position.seq) await project();
      await expectCurrent(log, [task]);
    });
    await fc.assert(property, { seed: 6, numRuns: 25 });
  });

  it('keep only the last version of an artifact that is replaced again and again', async () => {
    const log = await newAgent(broker, 'replacing');
    const task = await ScriptedTask.submit(log);
    for (const version of [1, 2, 3]) {
      await task.write([chunk('report', `version ${version}`), chunk('log', `${version}`, version > 1)]);
      await expectCurrent(log, [task]);
    }
    const rows = await query(stack.databaseUrl, 'SELECT body FROM tm_pieces WHERE task = $1', [task.id]);
    expect(
      rows
        .map(({ body }) => body)
        .join()
        .match(/version \d/g),
    ).toEqual(['version 3']);
  });

  it('are listed by every filter, newest first, in pages with a true total', async () => {
    const log = await newAgent(broker, 'listed');
    const all = (await inParallel(64, (index) => mixedTask(log, index))).map(({ head }) => head);
    await caughtUp(log);
    const order = (head: (typeof all)[0]) => `${head.status.timestamp} ${head.id}`;
    const heads = all.filter(isVisible).sort((a, b) => (order(a) < order(b) ? 1 : -1));
    const middle = new Date(heads[20]!.status.timestamp);
    const times = [{}, { updatedSince: middle }, { updatedBefore: middle }];
    for (const owner of [undefined, 'owner-3', 'nobody'])
      for (const contextId of [undefined, 'context-3'])
        for (const state of [undefined, State.completed])
          for (const time of times as Partial<TaskQuery>[]) {
            const expected = heads.filter(
              (head) =>
                (owner ?? head.owner) === head.owner &&
                (contextId ?? head.contextId) === head.contextId &&
                (state ?? head.status.state) === head.status.state &&
                new Date(head.status.timestamp) >= (time.updatedSince ?? new Date(0)) &&
                !(time.updatedBefore && new Date(head.status.timestamp) >= time.updatedBefore),
            );
            const ids = [];
            let after;
            do {
              const page = await list(log, { owner, contextId, state, ...time, pageSize: 7, after });
              expect(page.total).toBe(expected.length);
              ids.push(...page.tasks.map(({ head }) => head.id));
              after = page.next;
            } while (after);
            expect(ids).toEqual(expected.map(({ id }) => id));
          }
  });

  it('tell apart owners and contexts that differ only in a NUL or half a surrogate pair', async () => {
    const log = await newAgent(broker, 'odd');
    const names = ['a\0', 'a', '\ud83d', '\ud83e', '\0'.repeat(512)];
    const tasks = await Promise.all(names.map((name) => finishedTask(log, { owner: name, contextId: name })));
    await expectCurrent(log, tasks);
    for (const [index, name] of names.entries()) {
      for (const filter of [{ owner: name }, { contextId: name }])
        expect((await list(log, filter)).tasks.map(({ head }) => head.id)).toEqual([tasks[index]!.id]);
    }
  });

  it('end a page early rather than let it pass 32 MiB', async () => {
    const log = await newAgent(broker, 'large');
    for (const letter of 'ab') await finishedTask(log, {}, [letter.repeat(17 * 2 ** 20)]);
    await caughtUp(log);
    const first = await list(log, { content: 'all' });
    const second = await list(log, { content: 'all', after: first.next });
    expect([first.tasks.length, second.tasks.length, second.next]).toEqual([1, 1, undefined]);
    const { tasks } = await list(log, { content: 'history' });
    expect(tasks.map(({ content }) => [content.history.length, content.artifacts.list()])).toEqual([
      [1, []],
      [1, []],
    ]);
  });
});

describe.concurrent('a projector', () => {
  it('reports a commit that cannot be projected, and goes on with other tasks', async () => {
    const log = await newAgent(broker, 'faulty');
    const poisons: ((task: ScriptedTask) => Promise<unknown>)[] = [
      ({ id }) => broker.store(`${log.names.log}.${id}`, 'not JSON'),
      ({ id }) => broker.store(`${log.names.log}.${id}`, JSON.stringify({ v: 3 })),
      ({ id }) => broker.store(`${log.names.log}.${id}`, `{"blob":"${'0'.repeat(64)}","pieces":1}`),
      (task) => task.write([chunk('a', 'lost', true), { type: 'artifact' } as TaskEvent]),
      (task) => task.write([status('NO\0STATE' as never)]),
      ({ id, head }) => {
        const { commit } = draftCommit(id, head, WORKER, []);
        return broker.store(`${log.names.log}.${id}`, JSON.stringify({ ...commit, prev: 'another' }));
      },
    ];
    const tasks = [];
    for (const poison of poisons) {
      const task = await (await ScriptedTask.submit(log)).write([claimed(), chunk('a', 'kept')]);
      tasks.push({ id: task.id, good: plain(await readTask(log, task.id)) });
      await poison(task);
    }
    await broker.store(`${log.names.log}.not-a-task`, '{}');
    await expectCurrent(log, [await finishedTask(log)]);
    const faults = await snapshots.faults('faulty');
    expect(faults.map(({ taskId }) => taskId)).toEqual([...tasks.map(({ id }) => id), 'not-a-task']);
    expect(faults[1]!.reason).toMatch(/needs a newer Tidemark/);
    for (const { id, good } of tasks) expect(plain(await snapshots.load('faulty', id))).toEqual(good);
  });

  it('folds a task afresh when its snapshot does not lead to its next commit', async () => {
    const log = await newAgent(broker, 'mismatch');
    const task = await finishedTask(log);
    await caughtUp(log);
    await query(
      stack.databaseUrl,
      `UPDATE tm_tasks SET head = replace(head, '"hash":"', '"hash":"0') WHERE id = $1`,
      [task.id],
    );
    await task.write([{ type: 'hold', on: true }]);
    await expectCurrent(log, [task]);
    expect(await snapshots.faults('mismatch')).toEqual([]);
  });
});

describe('outages', () => {
  it('snapshots are kept when the stream has lost its end, though new commits have filled the gap', async () => {
    const log = await newAgent(broker, 'rewound');
    const lost = await finishedTask(log);
    await caughtUp(log);
    await Promise.all(stack.projectors.map((projector) => projector.stop()));
    const { config } = await broker.api<{ config: object }>(`STREAM.INFO.${log.names.logStream}`);
    await broker.api(`STREAM.DELETE.${log.names.logStream}`);
    await broker.api(`STREAM.CREATE.${log.names.logStream}`, config);
    const tasks = [await finishedTask(log), await finishedTask(log)];
    await Promise.all(stack.projectors.map((projector) => projector.restart()));
    await until(async () => (await askTrouble(log))?.includes('went back behind its snapshots'));
    expect((await list(log)).tasks.map(({ head }) => head.id)).toEqual([lost.id]);
    await discardSnapshots(log, snapshots, (await snapshots.projections.live('rewound'))!);
    await expectCurrent(log, tasks);
    expect((await list(log)).tasks.map(({ head }) => head.id).sort()).toEqual(
      tasks.map(({ id }) => id).sort(),
    );
  });

  it('a projector catches up by itself on a database that was restored or emptied', async () => {
    const log = await newAgent(broker, 'restored');
    const tasks = [await finishedTask(log)];
    await caughtUp(log);
    const tables = ['tm_projections', 'tm_tasks', 'tm_pieces', 'tm_counts'];
    const each = (sql: (table: string) => string) => query(stack.databaseUrl, tables.map(sql).join(';'));
    await each((table) => `CREATE TABLE old_${table} AS TABLE ${table}`);
    tasks.push(await finishedTask(log));
    await caughtUp(log);
    await each(
      (table) => `DELETE FROM ${table}; INSERT INTO ${table} OVERRIDING SYSTEM VALUE TABLE old_${table}`,
    );
    await expectCurrent(log, tasks);
    await query(stack.databaseUrl, 'DROP TABLE tm_pieces');
    await until(() => expectCurrent(log, tasks).then(() => true), 30_000);
    expect((await list(log)).total).toBe(2);
  });

  it.each(['pause', 'kill'] as const)('reads fail, then recover, around a %s of Postgres', async (outage) => {
    const log = await newAgent(broker, outage);
    const tasks = [await finishedTask(log)];
    await caughtUp(log);
    await stack.postgres[outage]();
    await expect(snapshots.load(outage, tasks[0]!.id)).rejects.toThrow(SnapshotsUnavailableError);
    expect(await snapshots.problem()).toMatch(/Postgres is unavailable/);
    tasks.push(await finishedTask(log));
    await (outage === 'pause' ? stack.postgres.resume() : stack.postgres.restart());
    await expectCurrent(log, tasks);
    expect(await snapshots.problem()).toBeUndefined();
  });

  it('either projector carries on alone', async () => {
    const log = await newAgent(broker, 'standby');
    for (const projector of stack.projectors) {
      await expectCurrent(log, [await finishedTask(log)]);
      await projector.stop();
      await expectCurrent(log, [await finishedTask(log)]);
      await projector.restart();
    }
  });
});
