import { afterAll, beforeAll, expect, test } from 'vitest';
import { keyReused } from '#rules/task';
import { userMessage, type Wire } from '../support/index.js';
import { Shop } from './shop.js';

/** What callers and agents see of tasks, before they are archived and after. */
export function testSameAnswers(storeUrl: () => string): void {
  let shop: Shop;
  let sent: Record<string, Awaited<ReturnType<Shop['send']>>>;
  let before: Wire;
  let waiting: string;
  const answerKey = { 'Idempotency-Key': 'the answer' };
  const context = () => ({ contextId: 'talk', referenceTaskIds: [sent.large?.id] });

  async function answers() {
    const { caller } = shop;
    const { tasks } = await caller.call('ListTasks', { includeArtifacts: true });
    const each = tasks.map(async ({ id }: Wire) => {
      const history = (end: string) => caller.request(`/history/agents/shop/tasks/${id}${end}`);
      const { nextPageToken } = await history('/events?pageSize=2');
      const ends = [
        '',
        '?generation=2',
        '/summary',
        '/children',
        '/events',
        `/events?pageToken=${nextPageToken}`,
      ];
      return [await caller.get(id), ...(await Promise.all(ends.map(history)))];
    });
    return {
      tasks,
      each: await Promise.all(each),
      search: await caller.request('/history/tasks'),
      resumed: await shop.resume(sent.stream?.id, 5),
      subscribed: await shop.rpc('SubscribeToTask', { id: sent.stream?.id }),
      canceled: await shop.rpc('CancelTask', { id: sent.stream?.id }),
      continued: await shop.rpc('SendMessage', { message: userMessage('more', { taskId: sent.stream?.id }) }),
      file: await (await fetch(sent.file?.result.task.artifacts[0].parts[0].url)).text(),
    };
  }

  beforeAll(async () => {
    shop = await Shop.open(storeUrl(), {}, 'task-or-message');
    sent = {};
    for (const text of ['stream', 'large x', 'call', 'fail', 'reply', 'file bytes', 'ask', 'plain \0 \ud83d'])
      sent[text.split(' ')[0] ?? ''] = await shop.send(text);
    sent.answer = await shop.send('yes', { taskId: sent.ask?.id }, answerKey);
    sent.first = await shop.send('note one', { contextId: 'talk' });
    waiting = (await shop.send('ask', { contextId: 'talk' })).id;
    sent.second = await shop.send('note two', { contextId: 'talk' });
    before = await answers();
    await shop.provision({ archiveAfter: 0 });
    await shop.archived(waiting, '.gate.');
  });
  afterAll(() => shop.close());

  test('every read of an archived task gives what it gave before', async () => {
    expect(before.resumed.length).toBeGreaterThan(10);
    expect([before.tasks.length, before.file]).toEqual([11, 'bytes']);
    expect(await answers()).toEqual(before);
  });

  test('a task that waits for input stays in the log', async () => {
    expect(await shop.leftInNats()).toContain(`tm.shop.log.${waiting}`);
  });

  test('a late retry gets its old task, runs nothing and stores nothing', async () => {
    const [runs, left] = [shop.runs.length, await shop.leftInNats()];
    for (const name of ['plain', 'reply', 'large', 'first', 'answer']) {
      const { message, result } = sent[name] as Wire;
      const headers = name === 'answer' ? answerKey : undefined;
      expect(await shop.rpc('SendMessage', { message }, headers)).toMatchObject({ result });
    }
    const changed = { ...sent.plain?.message, parts: [{ text: 'other' }] };
    const reused = [
      await shop.rpc('SendMessage', { message: changed }),
      await shop.rpc('SendMessage', { message: userMessage('new') }, answerKey),
      await shop.rpc('SendMessage', { message: userMessage('no', { taskId: waiting }) }, answerKey),
    ];
    expect(reused.map(({ error }) => error?.message)).toEqual(Array(3).fill(keyReused().message));
    expect([shop.runs.length, await shop.leftInNats()]).toEqual([runs, left]);
  });

  test("a worker reads archived earlier tasks in their order, a referenced one larger than a message, and the context's memory", async () => {
    await shop.send('note three', { contextId: 'talk' });
    expect(await shop.recall(context())).toEqual({
      earlier: ['note one', 'ask', 'note two', 'note three'],
      sizes: [JSON.stringify(sent.large?.result.task.artifacts).length],
      notes: ['one', 'two', 'three'],
    });
  });

  test('an archived task that failed can be retried', async () => {
    const path = `/agents/shop/tasks/${sent.fail?.id}/retry`;
    const { task } = await shop.caller.request(path, { method: 'POST', body: '{}' });
    await shop.caller.ended(task.id);
    expect(shop.runs).toContain(task.id);
  });
}
