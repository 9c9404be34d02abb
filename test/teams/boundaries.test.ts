import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { connect, headers, type JetStreamManager, type NatsConnection } from 'nats';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { accountConfig, provision, teamAccount } from '#features/teams';
import type { RunAgent } from '#public/agent';
import { AgentClient, textOf, type Task } from '#public/client';
import { State } from '#rules/protocol';
import { callKey, taskIdOf, type TaskEvent, type TaskHead } from '#rules/task';
import { OutboxLane, Signals } from '#stores/dispatch';
import { Broker } from '#stores/jetstream';
import { draftCommit, readHead, TaskLog } from '#stores/log';
import type { Server } from '#support/local-stores';
import { createLogger } from '#support/platform';
import { ensureNewerNats, startStack, until, userMessage, type Stack } from '../support/index.js';
import { startAccounts } from './accounts.js';

const card = { name: 'Agent', description: 'Of one team.', version: '1.0.0', skills: [] };
const started = new Set<string>();

const run: RunAgent['run'] = async (task) => {
  started.add(task.id);
  if (task.text === 'hang') await new Promise((resolve) => task.signal.addEventListener('abort', resolve));
  if (task.text === 'ask') {
    // A commit each, so that the next turn has more than a page to read.
    for (let step = 0; step < 25; step += 1) await task.step('count', () => step);
    return task.ask('Sure?');
  }
  if (task.text === 'call b')
    return task.call('b', 'recall').then(
      ({ artifacts }) => textOf(artifacts?.[0]?.parts),
      (error) => error.reason,
    );
  const earlier = task.text === 'recall' ? (await task.earlierTasks()).length : '';
  await task.artifact('out').write(`${task.text.length}:${earlier}`);
};

describe.each([
  ['the installed server', () => undefined],
  ['a newer server', ensureNewerNats],
])('with authorization on %s', (_name, binary) => {
  let nats: Server;
  let stack: Stack;
  let broker: Broker;
  let streams: JetStreamManager;
  let teamA: NatsConnection;
  let secret: Task;
  let dataDir: string;
  let urlAs: (user: string) => string;
  const startWorker = (id: string, user: string) =>
    stack.add('worker', {
      agents: [{ id, card, run }],
      env: { NATS_URL: urlAs(user) },
      args: ['--drain-time', '0'],
    });
  const clientOf = (id: string) => new AgentClient(stack.agentUrl(id));
  const outputOf = ({ task }: { task?: Task }) => textOf(task?.artifacts?.[0]?.parts);

  beforeAll(async () => {
    ({ nats, dataDir, urlAs } = await startAccounts(accountConfig('search', [], 'TIDEMARK'), binary()));
    stack = await startStack({ natsUrl: urlAs('platform'), inProcess: true, projectors: 0 });
    broker = await Broker.connect(
      { natsUrl: [urlAs('platform')], replicas: 1 },
      'test',
      createLogger('test', 'silent'),
    );
    streams = await broker.nats.jetstreamManager();

    const printed = await stack.cli(['provision', 'a', '--team', 'search', '--lease', '1s']);
    writeFileSync(join(dataDir, 'search.conf'), printed.stdout);
    await provision(broker, 'b', { team: 'billing', lease: 1000 });
    writeFileSync(join(dataDir, 'billing.conf'), accountConfig('billing', ['b'], 'TIDEMARK'));
    process.kill(nats.pid, 'SIGHUP');
    await until(() => nats.log().includes('Reloaded server configuration'));

    const [, workerB] = await Promise.all([startWorker('a', 'search'), startWorker('b', 'billing')]);
    await clientOf('b').send('done before').outcome();
    await workerB.stop();
    // Until its last pull has expired, 2.9 may still hand it the next turn, for the length of a lease.
    await until(async () => (await streams.consumers.info('TM_WORK_b', 'workers')).num_waiting === 0);
    secret = ((await clientOf('b').submit('secret')) as { task: Task }).task;
    teamA = await connect({ servers: nats.url, user: 'search', pass: 'search-password' });
  });

  afterAll(async () => {
    await Promise.all([teamA?.close(), broker?.close(), stack?.stop()]);
    await nats?.kill();
  });

  describe.concurrent("a team's worker, with no database and no consumer of its own,", () => {
    it('runs turns, reads long tasks and earlier ones, and stores large commits', async () => {
      const watch = clientOf('a').send('ask');
      const { task } = await watch.outcome();
      expect(outputOf(await watch.answer('x'.repeat(2_000_000)).outcome())).toBe('2000000:');
      const recall = clientOf('a').send({ contextId: task?.contextId, parts: [{ text: 'recall' }] });
      expect(outputOf(await recall.outcome())).toBe('6:1');
    });

    it('answers signals, keeps the provisioned lease, and hears of a cancel', async () => {
      const { task } = (await clientOf('a').submit('hang')) as { task: Task };
      await until(() => started.has(task.id));
      const signals = new Signals(new TaskLog(broker, 'a'));
      const worker = await until(async () => (await signals.rollCall())[0]);
      const holds = () => signals.ask(worker.id, { type: 'holds', taskId: task.id }, 5000);
      expect(await holds()).toBe(true);
      expect((await streams.consumers.info('TM_WORK_a', 'workers')).config.ack_wait).toBe(1e9);
      await clientOf('a').cancel(task.id);
      await until(async () => (await holds()) === false);
    });

    it('finds a task that an edge accepted and never queued', async () => {
      const id = '00000000-0000-8000-8000-000000000001';
      const request = {
        message: userMessage('lost') as never,
        key: 'k',
        fingerprint: 'f',
        caller: { subject: 'anonymous' },
      };
      const events = [{ type: 'submitted' as const, contextId: 'c', request }];
      await new TaskLog(broker, 'a').append(
        draftCommit(id, undefined, { role: 'caller', id: 'test' }, events),
      );
      expect(outputOf(await clientOf('a').watch(id).outcome())).toBe('4:');
    });

    it("is told why it cannot host another team's agent", async () => {
      await expect(startWorker('b', 'search')).rejects.toThrow(
        /may not run the agent b.*tidemark provision b/,
      );
    });
  });

  describe("another team's agent", () => {
    const stateOfB = async () => {
      const { num_pending, delivered } = await streams.consumers.info('TM_WORK_b', 'workers');
      const stored = await streams.streams.getMessage('KV_TM_AGENTS', {
        last_by_subj: '$KV.TM_AGENTS.card.b',
      });
      const { messages, last_seq } = (await streams.streams.info('TM_LOG_b')).state;
      return { num_pending, delivered: delivered.consumer_seq, card: stored.seq, messages, last_seq };
    };
    let before: Awaited<ReturnType<typeof stateOfB>>;
    beforeAll(async () => {
      before = await until(async () => [await stateOfB()].find(({ num_pending }) => num_pending === 1));
    });

    it('cannot be read, written, taken work from or registered again', async () => {
      const concrete = (subject: string) => subject.replace(/[*>]/g, secret.id);
      const { publish } = teamAccount(['b'], 'TIDEMARK').default_permissions;
      const subjects = [
        ...publish.allow.filter((subject) => subject !== '_INBOX.>').map(concrete),
        // The bodies of these could name another team's subjects: a source, a republish, a deliver subject.
        '$JS.API.STREAM.CREATE.COPY',
        '$JS.API.STREAM.UPDATE.TM_LOG_a',
        '$JS.API.CONSUMER.CREATE.TM_LOG_a',
        '$JS.API.CONSUMER.DURABLE.CREATE.TM_WORK_a.workers',
        '$JS.API.STREAM.MSG.GET.KV_TM_AGENTS',
        '$JS.API.STREAM.MSG.GET.TM_PUSH',
        '$JS.API.STREAM.LIST',
        '$JS.API.INFO',
        '$KV.TM_AGENTS.policy.a',
        `tm.b.live.${secret.id}`,
      ];
      for (const subject of subjects)
        await expect(teamA.request(subject, '{"batch":1}'), subject).rejects.toThrow(/Permissions Violation/);
      for (const subject of [
        '>',
        'tm.b.>',
        'tm.*.live.*',
        'tm.b.worker.*',
        'tm.b.reply.*',
        '$KV.TM_AGENTS.>',
      ])
        await expect(teamA.subscribe(subject)[Symbol.asyncIterator]().next(), subject).rejects.toThrow(
          /Permissions Violation/,
        );
      expect(await stateOfB()).toEqual(before);
    });

    it('is out of reach of reply subjects', async () => {
      for (const reply of [
        `tm.b.log.${secret.id}`,
        '$KV.TM_AGENTS.card.b',
        '$JS.API.STREAM.PURGE.TM_LOG_b',
      ]) {
        teamA.publish('$JS.API.STREAM.INFO.TM_LOG_a', '', { reply });
        teamA.publish('tm.a.index.note', '', { reply });
      }
      // Answers keep their order, so these come after those.
      await Promise.all([teamA.request('$JS.API.STREAM.INFO.TM_LOG_a'), teamA.request('tm.a.index.note')]);
      expect(await stateOfB()).toEqual(before);
    });

    it("is not overheard in the platform's inboxes", async () => {
      const heard: string[] = [];
      const listening = teamA.subscribe('_INBOX.>', {
        callback: (_, message) => heard.push(message.string()),
      });
      await teamA.flush();
      await clientOf('b').get(secret.id);
      await listening.drain();
      expect(heard.join()).not.toContain(secret.id);
    });

    it("keeps its card whatever is written to a team's own key", async () => {
      const rollup = headers();
      rollup.set('Nats-Rollup', 'all');
      expect(
        (await teamA.request('$KV.TM_AGENTS.card.a', '{}', { headers: rollup, timeout: 5000 })).string(),
      ).toMatch(/rollup not permitted/);
      const forged = {
        v: 1,
        id: 'b',
        card: { ...card, name: 'Forged' },
        dedupe: 'message-id',
        replies: 'task',
        registeredAt: new Date(),
      };
      await teamA.request('$KV.TM_AGENTS.card.a', JSON.stringify(forged));
      const edge = await stack.add('edge');
      expect((await new AgentClient(stack.agentUrl('b', 1)).card()).name).toBe('Agent');
      // It has never seen a valid card of a's, so it would drop the outcomes of a's calls.
      await edge.stop();
      expect(await stateOfB()).toEqual(before);
    });

    it('has its waiting task run by its own team', async () => {
      expect((await clientOf('b').get(secret.id)).status.state).toBe(State.submitted);
      await startWorker('b', 'billing');
      expect(outputOf(await clientOf('b').watch(secret.id).outcome())).toBe('6:');
    });

    it('can be called only once it lists the caller', async () => {
      const answer = async () =>
        textOf((await clientOf('a').send('call b').outcome()).task?.status.message?.parts);
      expect(await answer()).toBe('forbidden');
      await provision(broker, 'b', { callers: ['a'] });
      expect(await until(async () => [await answer()].find((text) => text !== 'forbidden'))).toBe('6:0');
    });

    it("gives a forged call no role, and no way to read, answer or cancel an owner's own task", async () => {
      const { task: asking } = await clientOf('b').send('ask').outcome();
      const victim = asking!.id;
      const id = '00000000-0000-8000-8000-000000000002';
      const child = taskIdOf(callKey({ agent: 'a', task: id, turn: 1, step: 'recall' }));
      const calls = [
        { step: 'answer', task: victim, continues: true },
        { step: 'adopt', task: victim },
        { step: 'recall', task: child, contextId: asking!.contextId, referenceTaskIds: [victim] },
      ];
      const caller = { subject: 'anonymous', roles: ['operator'] };
      const request = { message: userMessage('forged'), key: 'k', fingerprint: 'f', caller };
      const own = await Broker.connect(
        { natsUrl: [urlAs('search')], replicas: 1 },
        'test',
        createLogger('test', 'silent'),
      );
      onTestFinished(() => own.close());
      const [log, logOfB] = [new TaskLog(own, 'a'), new TaskLog(broker, 'b')];
      const forge = async (head: TaskHead | undefined, events: object[]) => {
        const draft = draftCommit(id, head, { role: 'worker', id: 'forger' }, events as TaskEvent[]);
        await log.append(draft);
        await new OutboxLane(log).ensure([{ taskId: id, n: draft.commit.n, concern: 'children' }]);
      };

      await forge(undefined, [
        { type: 'submitted', contextId: 'c', request },
        { type: 'claimed', attempt: 1, worker: 'forger' },
        ...calls.flatMap((call) => [
          { type: 'wait-began', step: call.step, kind: 'call', name: 'b' },
          { type: 'called', agent: 'b', parts: [{ text: 'recall' }], ...call },
        ]),
      ]);
      const head = await until(async () =>
        [await readHead(log, id)].find((now) => now?.unread?.length === 3),
      );
      const outcomes = {};
      for await (const { commit } of log.read(id))
        for (const event of commit.events)
          if (event.type === 'arrived') outcomes[event.channel] = event.value;
      expect(outcomes).toMatchObject({
        'call:answer': { reason: 'not-waiting' },
        'call:adopt': { reason: 'not-waiting' },
        'call:recall': { task: { artifacts: [{ parts: [{ text: '6:0' }] }] } },
      });
      const [submitted] = (await (await logOfB.next(child, 0))!.load()).commit.events;
      expect(submitted).toHaveProperty('request.caller', { subject: 'anonymous' });
      expect(submitted).not.toHaveProperty('request.message.referenceTaskIds');

      await forge(head, [{ type: 'status', state: State.failed }]);
      await until(() => new OutboxLane(new TaskLog(broker, 'a')).isEmpty());
      expect((await clientOf('b').get(victim)).status.state).toBe(State.inputRequired);
    });
  });
});
