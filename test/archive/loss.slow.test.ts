import { cpSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { openArchives } from '#features/archive';
import { eraseTask } from '#features/retention';
import { agentLog } from '#stores/log';
import { Snapshots } from '#stores/snapshots';
import { silent } from '../audit/scripted-log.js';
import { query, scratchDir, until, type Wire } from '../support/index.js';
import { shopForTest, type Shop } from './shop.js';

async function succeeds({ stack }: Shop, command: string[]): Promise<string> {
  const { code, stdout, stderr } = await stack.cli(command);
  expect(code, `${command[0]}: ${stdout}${stderr}`).toBe(0);
  return stdout;
}

/** Gives what `accept-loss` said. */
async function loseNats({ stack }: Shop) {
  await Promise.all([stack.worker().stop(), stack.edge().stop(), stack.projector().stop()]);
  await stack.nats.stop();
  rmSync(join(stack.nats.dataDir, 'jetstream'), { recursive: true });
  await stack.nats.restart();
  await Promise.all([stack.add('worker'), stack.edge().restart(), stack.add('projector')]);
  return stack.cli(['accept-loss', 'shop', '--discard']);
}

/** A short task and a long one, archived from a log that has since been replaced with an empty one. */
async function outlivingTheirLog() {
  const shop = await shopForTest();
  await shop.provision({ archiveAfter: 0 });
  const [short, long] = [(await shop.send('plain secret')).id, (await shop.send('stream')).id];
  await shop.archived();
  expect((await loseNats(shop)).code).toBe(0);
  await until(() => shop.caller.get(long));
  return { shop, long, short };
}

/** Gives the new log's first sequences to other tasks. */
async function fillLog(shop: Shop): Promise<void> {
  for (const text of ['plain other', 'stream', 'plain']) await shop.send(text);
}

async function eventsInPages({ caller }: Shop, id: string): Promise<Wire[]> {
  const events: Wire[] = [];
  for (let token = ''; token !== undefined;) {
    const page = await caller.request(
      `/history/agents/shop/tasks/${id}/events?pageSize=3&pageToken=${token}`,
    );
    events.push(...page.entries.map(({ event }) => event));
    token = page.nextPageToken || undefined;
  }
  return events;
}

test('archived tasks outlive the loss of all that NATS held', async () => {
  const shop = await shopForTest();
  const { stack } = shop;
  await shop.provision({ archiveAfter: 0 });
  const [kept, erased] = [
    await shop.send('note one', { contextId: 'talk' }),
    await shop.send('plain secret'),
  ];
  await shop.archived();
  expect((await stack.cli(['erase', erased.id])).code).toBe(0);
  await shop.archived();
  const waiting = await shop.send('ask');
  await shop.caller.call('ListTasks', {});

  const accepted = await loseNats(shop);
  expect(accepted).toMatchObject({ code: 0, stdout: expect.stringContaining('lacks 1 task,') });

  const runs = shop.runs.length;
  expect(await until(() => shop.caller.get(kept.id))).toEqual(kept.result.task);
  expect(await shop.rpc('SendMessage', { message: kept.message })).toMatchObject({ result: kept.result });
  expect(shop.runs).toHaveLength(runs);
  expect((await shop.rpc('GetTask', { id: waiting.id })).error.message).toMatch(/not found/i);
  await shop.provision({ archiveAfter: 0 });
  await shop.send('plain');
  await shop.archived();
  expect((await shop.recall({ contextId: 'talk' })).notes).toEqual(['one']);
  for (const command of [
    ['hold', kept.id],
    ['verify', '--live'],
    ['rebuild', '--check'],
  ])
    await succeeds(shop, command);
});

test('an older volume of NATS does not bring back a task that was archived and erased since', async () => {
  const shop = await shopForTest();
  const { stack } = shop;
  const [volume, backup] = [join(stack.nats.dataDir, 'jetstream'), scratchDir('volume')];
  const whileStopped = async (change: () => void) => {
    await stack.nats.stop();
    change();
    await stack.nats.restart();
    await until(() => shop.broker.answers(1000));
  };
  const { id } = await shop.send('plain secret');
  await whileStopped(() => cpSync(volume, backup, { recursive: true }));
  await shop.provision({ archiveAfter: 0 });
  await shop.archived();
  expect((await stack.cli(['erase', id])).code).toBe(0);
  await shop.archived();
  const erased = await shop.caller.get(id);

  await whileStopped(() => {
    rmSync(volume, { recursive: true });
    cpSync(backup, volume, { recursive: true });
  });
  expect(await stack.cli(['accept-loss', 'shop', '--discard'])).toMatchObject({ code: 0 });
  expect(await until(() => shop.caller.get(id))).toEqual(erased);
  expect(await shop.leftInNats()).not.toContain(`tm.shop.log.${id}`);
});

test('an archived task is never read as the one that has its sequences in a new log', async () => {
  const { shop, long, short } = await outlivingTheirLog();
  const reads = async () => ({
    events: (await shop.caller.events(short)).filter(({ type }) => type !== 'hold'),
    resumed: await shop.resume(long, 18),
  });
  const before = await reads();
  expect(before.resumed.length).toBeGreaterThan(1);
  await shop.stack.projector(1).stop();
  await fillLog(shop);
  await succeeds(shop, ['hold', long, short]);
  expect.soft(await reads()).toEqual(before);
  expect.soft((await succeeds(shop, ['export', '--agent', 'shop'])).match(/"type":"hold"/g)).toHaveLength(2);
  await succeeds(shop, ['verify', '--live']);
  await shop.stack.projector(1).restart();
  await succeeds(shop, ['rebuild', '--check']);
});

test('what a new log adds to an archived task is read, though its sequences are lower', async () => {
  const { shop, long } = await outlivingTheirLog();
  await shop.stack.projector(1).stop();
  await succeeds(shop, ['hold', long]);
  const held = await shop.caller.events(long);
  expect(held.at(-1)).toMatchObject({ type: 'hold' });
  expect.soft(await eventsInPages(shop, long)).toEqual(held);

  await fillLog(shop);
  await succeeds(shop, ['hold', '--release', long]);
  expect.soft(await eventsInPages(shop, long)).toEqual([...held, expect.objectContaining({ type: 'hold' })]);
  await succeeds(shop, ['verify', '--live']);
});

test('`rebuild --check` finds drift in a task whose sequences lie beyond a new log', async () => {
  const { shop, short } = await outlivingTheirLog();
  await query(shop.stack.databaseUrl, `UPDATE tm_tasks SET status_at = 0 WHERE id = '${short}'`);
  expect(await shop.stack.cli(['rebuild', '--check'])).toMatchObject({
    code: 1,
    stdout: expect.stringContaining(short),
  });
});

test('a list that is behind does not serve an erased task because a new log has its sequence', async () => {
  const { shop, short } = await outlivingTheirLog();
  const snapshots = await Snapshots.open({ databaseUrl: shop.stack.databaseUrl }, silent);
  onTestFinished(() => snapshots.close());
  openArchives(shop.broker, { store: shop.store, snapshots });
  const list = async () => JSON.stringify(await shop.caller.call('ListTasks', { includeArtifacts: true }));
  await fillLog(shop);
  expect(await list()).toContain('secret');
  await shop.stack.projector(1).stop();
  const { first } = agentLog({ broker: shop.broker, agent: 'shop' });
  expect(await eraseTask(first, short, { actor: { role: 'operator', id: 'test' } })).toBe('done');
  expect(await list()).not.toContain('secret');
});
