import { afterAll, beforeAll, expect, test } from 'vitest';
import { AgentClient } from '#public/client';
import { scrapeMetrics } from '#support/platform';
import { SECRET } from '../protocol/support/keys.js';
import { startWebhooks } from '../protocol/support/webhook.js';
import { rpcResult, startStack, until, userMessage, type Stack } from '../support/index.js';

const card = { name: 'Seen', description: 'Waits in every way' };
const urls = new Map<string, string>();
const seen = {
  id: 'seen',
  card,
  whileBusy: 'queue',
  async run(task) {
    if (task.turn > 1) return 'Second turn';
    urls.set(task.id, await task.callbackUrl('paid'));
    const work = ({ tryNumber }) => {
      if (tryNumber === 1) throw new Error('busy');
    };
    await task.step('charge', work, { retries: 1, backoff: 1 });
    await task.waitFor('paid');
  },
};
const sleeper = { id: 'sleeper', card, cancelWhenUnwatched: '1500ms', run: (task) => task.sleep('1d') };

let stack: Stack;
let edge: string;
beforeAll(async () => {
  stack = await startStack({
    agents: [seen, sleeper],
    inProcess: true,
    notifiers: 1,
    env: { TIDEMARK_SECRET: SECRET, TIDEMARK_ALLOW_WEBHOOKS: '127.0.0.1' },
  });
  edge = new URL(stack.agentUrl('seen')).origin;
});
afterAll(() => stack.stop());

const history = async (agent: string, path: string) =>
  (await (await fetch(`${edge}/history/agents/${agent}/tasks/${path}`)).json()) as any;
const start = async (client: AgentClient) => ((await client.submit('go')) as any).task.id as string;

test.concurrent(
  'get, the timeline, the past and a watching client agree on waits, tries and queued messages',
  async () => {
    const client = new AgentClient(stack.agentUrl('seen'));
    const id = await start(client);
    await until(async () => (await history('seen', `${id}/summary`)).waiting?.[0].name === 'paid');
    expect((await stack.cli(['get', id, '--url', edge])).stderr).toContain('waiting for the callback paid');

    const watch = client.watch(id);
    for await (const update of watch) {
      if (update.kind === 'snapshot') {
        expect(update.task.metadata).toEqual({ 'tidemark/waiting': [{ for: 'callback', name: 'paid' }] });
        await client.submit({ parts: [{ text: 'And this' }], taskId: id });
      }
      if (update.kind === 'status' && update.userMessage)
        await fetch(urls.get(id)!, { method: 'POST', body: 'card 4242' });
    }
    const { task } = await watch.outcome();
    expect(task!.metadata).toBeUndefined();
    expect(task).toEqual((await history('seen', id)).task);

    const { entries } = await history('seen', `${id}/events`);
    expect(JSON.stringify(entries)).not.toMatch(/card 4242|callbacks\/|secret/);
    const { generation } = entries.find(({ event }) => event.type === 'queued');
    expect((await history('seen', `${id}?generation=${generation}`)).task.history).toHaveLength(2);
    expect((await stack.cli(['history', id, '--url', edge])).stdout).toMatch(
      /a try of step charge#1 failed: busy[^]*to try charge again[^]*the callback paid[^]*queued "And this"[^]*callback paid arrived, 9 bytes[^]*began the next turn/,
    );
  },
);

test.concurrent('a sleeping task that nobody watches is canceled, if its agent asks for that', async () => {
  const id = await start(new AgentClient(stack.agentUrl('sleeper')));
  await until(async () => (await history('sleeper', `${id}/summary`)).state === 'TASK_STATE_CANCELED');
  expect((await history('sleeper', id)).task.metadata).toEqual({ 'tidemark/reason': 'unwatched' });
});

test.concurrent(
  'a webhook that comes with a queued message is told of that message and all after it',
  async () => {
    const webhooks = await startWebhooks();
    const { url, received } = webhooks.add();
    const id = await start(new AgentClient(stack.agentUrl('seen')));
    await until(() => urls.get(id));
    const configuration = { returnImmediately: true, taskPushNotificationConfig: { url } };
    await rpcResult(stack.agentUrl('seen'), 'SendMessage', {
      message: userMessage('More', { taskId: id }),
      configuration,
    });
    await fetch(urls.get(id)!, { method: 'POST' });
    await until(() => received.at(-1)?.body.statusUpdate.status.state === 'TASK_STATE_COMPLETED');
    webhooks.stop();
    const { entries } = await history('seen', `${id}/events`);
    const since = entries.slice(entries.findIndex(({ event }) => event.type === 'queued'));
    expect(received.map(({ generation }) => generation)).toEqual(
      since.flatMap(({ generation }) => generation ?? []),
    );
  },
);

test('metrics count what the tasks above waited for', async () => {
  const lines = (await scrapeMetrics()).split('\n');
  expect(lines).toEqual(
    expect.arrayContaining([
      'tidemark_waits_total{agent="seen",kind="retry"} 2',
      'tidemark_waits_total{agent="sleeper",kind="sleep"} 1',
      'tidemark_callbacks_total{agent="seen",outcome="stored"} 2',
      'tidemark_queued_messages_total{agent="seen"} 2',
      'tidemark_sleeping_tasks{agent="seen"} 0',
    ]),
  );
});
