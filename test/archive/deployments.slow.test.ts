import { expect, onTestFinished, test } from 'vitest';
import { openArchives } from '#features/archive';
import { AgentFiles } from '#features/files';
import { accountConfig } from '#features/teams';
import { findStream } from '#stores/jetstream';
import { agentLog, namesOf, raisePartitions } from '#stores/log';
import { Snapshots } from '#stores/snapshots';
import { silent } from '../audit/scripted-log.js';
import { keysIn } from '../files/contract.js';
import { startWebhooks } from '../protocol/support/webhook.js';
import { query, until, userMessage } from '../support/index.js';
import { startAccounts } from '../teams/accounts.js';
import { archiveText, shopForTest } from './shop.js';

test('an agent that does not archive leaves no trace of it in any store', async () => {
  const shop = await shopForTest();
  await shop.provision({ archiveAfter: null });
  await shop.send('note one', { contextId: 'talk' });
  expect((await shop.recall({ contextId: 'talk' })).notes).toEqual(['one']);
  expect(await findStream(shop.broker, 'TM_ARCHIVE')).toBeUndefined();
  expect(await query(shop.stack.databaseUrl, 'SELECT FROM tm_archived')).toEqual([]);
  expect(await keysIn(shop.store, 'archive')).toEqual([]);
});

test('a task is not archived before its time, and `never` keeps archived ones readable', async () => {
  const shop = await shopForTest();
  const old = await shop.send('plain');
  await shop.provision({ archiveAfter: 8000 });
  await until(() => findStream(shop.broker, 'TM_ARCHIVE'));
  await shop.archived();
  const [, at = ''] = /"export":.*?"at":"([^"]+)"/.exec(await archiveText(shop.store)) ?? [];
  expect(Date.parse(at) - Date.parse(old.result.task.status.timestamp)).toBeGreaterThanOrEqual(8000);
  await shop.provision({ archiveAfter: null });
  await shop.stack.edge().restart();
  expect(await shop.rpc('SendMessage', { message: old.message })).toMatchObject({ result: old.result });
  expect(shop.runs).toEqual([old.id]);
});

test('with Postgres down a late retry is refused retryably, and a run waits for its archived context', async () => {
  const shop = await shopForTest({ privatePostgres: true });
  const old = await shop.send('note one', { contextId: 'talk' });
  await shop.provision({ archiveAfter: 0 });
  await shop.archived();
  await shop.stack.worker().stop();
  const id = await shop.caller.post('recall', { contextId: 'talk' });
  await shop.stack.postgres.kill();

  expect(JSON.stringify(await shop.rpc('SendMessage', { message: old.message }))).toContain('UNAVAILABLE');
  const asked: unknown[] = [];
  shop.broker.subscribe(namesOf('shop').archived, (question) => asked.push(question));
  await shop.stack.add('worker');
  await until(() => asked.length >= 4);
  expect((await shop.caller.get(id)).status.state).toBe('TASK_STATE_WORKING');

  await shop.stack.postgres.restart();
  expect((await shop.caller.ended(id)).artifacts[0].parts[0].text).toContain('"notes":["one"]');
  expect(await shop.rpc('SendMessage', { message: old.message })).toMatchObject({ result: old.result });
  expect(shop.runs).toEqual([old.id, id]);
});

test('tasks archived before partitions were raised, and after, are found and never run again', async () => {
  const shop = await shopForTest({ projectors: 2 });
  const send = async (from: number) => {
    const sent = [];
    for (let n = from; n < from + 8; n += 1) sent.push(await shop.send(`note ${n}`, { contextId: 'talk' }));
    await shop.archived();
    return sent;
  };
  await shop.provision({ archiveAfter: 0 });
  const sent = await send(0);
  await shop.provision({ partitions: 4 });
  await until(() => raisePartitions(agentLog({ broker: shop.broker, agent: 'shop' }), 4).then(() => true));
  sent.push(...(await send(8)));

  const folders = new Set((await keysIn(shop.store, 'archive')).map((key) => key.split('/')[2]));
  expect(folders.size).toBeGreaterThan(1);
  for (const { message, result } of sent)
    expect(await shop.rpc('SendMessage', { message })).toMatchObject({ result });
  expect(shop.runs).toHaveLength(16);
  const { earlier, notes } = await shop.recall({ contextId: 'talk' });
  expect(notes).toEqual(sent.map((_, n) => `${n}`));
  expect(earlier).toEqual(sent.map((_, n) => `note ${n}`).slice(-earlier.length));
  expect(earlier.length).toBeGreaterThan(8);
  expect((await shop.stack.cli(['verify', '--live'])).stdout).toContain('17 tasks');
});

test('a task stays in the log until its webhook has had everything, and then its config goes too', async () => {
  const webhooks = await startWebhooks();
  onTestFinished(webhooks.stop);
  const env = { TIDEMARK_SECRET: 'ab'.repeat(32), TIDEMARK_ALLOW_WEBHOOKS: '127.0.0.1' };
  const shop = await shopForTest({ env });
  const hook = webhooks.add();
  const request = {
    message: userMessage('plain'),
    configuration: { taskPushNotificationConfig: { url: hook.url } },
  };
  const { id } = (await shop.rpc('SendMessage', request)).result.task;
  await shop.send('plain');
  await shop.provision({ archiveAfter: 0 });
  await shop.archived(id, '.gate.');
  expect(await shop.leftInNats()).toContain(`tm.shop.log.${id}`);

  await shop.stack.add('notifier');
  await shop.archived();
  expect(JSON.stringify(hook.received.at(-1))).toContain('TASK_STATE_COMPLETED');
  expect((await shop.rpc('SendMessage', request)).result.task.id).toBe(id);
  expect(await shop.leftInNats()).toEqual([]);
});

test("a canceled task's queue entry leaves with it, and a sweep keeps an archived task's file", async () => {
  const shop = await shopForTest();
  const { result } = await shop.send('file bytes');
  await shop.stack.worker().stop();
  await shop.caller.call('CancelTask', { id: await shop.caller.post('plain') });
  await shop.provision({ archiveAfter: 0 });
  await shop.archived();

  const snapshots = await Snapshots.open({ databaseUrl: shop.stack.databaseUrl }, silent);
  onTestFinished(() => snapshots.close());
  await snapshots.started();
  openArchives(shop.broker, { snapshots, store: shop.store });
  await new AgentFiles(shop.store, agentLog({ broker: shop.broker, agent: 'shop' })).sweep(Date.now() + 1e10);
  expect(await (await fetch(result.task.artifacts[0].parts[0].url)).text()).toBe('bytes');
});

test('a parent is told the outcome of a child that was archived first, and erasing it reaches the child', async () => {
  const shop = await shopForTest({ workers: 0 });
  const slow = {
    ...shop.agent,
    run: (task) => (task.parent ? released.then(() => shop.agent.run(task)) : shop.agent.run(task)),
  };
  let release = () => {};
  const released = new Promise<void>((resolve) => (release = resolve));
  await shop.stack.add('worker', { agents: [slow] });
  await shop.stack.serves('shop');
  await shop.provision({ archiveAfter: 0 });
  const parent = await shop.caller.post('call');
  const children = () => shop.caller.request(`/history/agents/shop/tasks/${parent}/children`);
  const child = await until(async () => (await children()).children[0].id);
  await shop.stack.edge().stop();
  release();
  await until(async () => !(await shop.leftInNats()).includes(`tm.shop.log.${child}`), 30_000);

  await shop.stack.edge().restart();
  expect((await shop.caller.ended(parent)).artifacts[0].parts[0].text).toContain('did child');
  await shop.archived();
  expect((await shop.stack.cli(['erase', parent, '--descendants'])).stdout).toContain(child);
  expect(await archiveText(shop.store)).not.toContain('did child');
});

test("a team's worker reads its archive with the team's permissions", async () => {
  const { nats, urlAs } = await startAccounts(accountConfig('search', ['shop'], 'TIDEMARK'));
  onTestFinished(() => nats.kill());
  const shop = await shopForTest({ natsUrl: urlAs('platform'), workers: 0 });
  await shop.provision({ archiveAfter: 0 });
  await shop.stack.add('worker', { env: { NATS_URL: urlAs('search') } });
  await shop.stack.serves('shop');
  await shop.send('note one', { contextId: 'talk' });
  await shop.archived();
  expect(await shop.recall({ contextId: 'talk' })).toEqual({
    earlier: ['note one'],
    sizes: [],
    notes: ['one'],
  });
});
