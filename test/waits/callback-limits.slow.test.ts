import { gzipSync } from 'node:zlib';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { rpcResult, startStack, until, userMessage, type Stack } from '../support/index.js';

let url = '';
const agent = {
  id: 'deaf',
  card: { name: 'Deaf', description: 'Never reads its callbacks' },
  async run(task) {
    url = await task.callbackUrl('unread');
    await task.sleep('1d');
  },
};

let stack: Stack;
beforeAll(async () => {
  stack = await startStack({ agents: [agent], inProcess: true });
  const configuration = { returnImmediately: true };
  await rpcResult(stack.agentUrl('deaf'), 'SendMessage', { message: userMessage('go'), configuration });
  await until(() => url);
});
afterAll(() => stack.stop());

test('senders are held to the rate limit, whether or not their URL is right', async () => {
  const strict = await stack.add('edge', {
    args: ['--rate-limit', '1', '--public-url', 'https://agents.example.com'],
  });
  const guess = () => fetch(`${strict.url}/callbacks/deaf/task/token`, { method: 'POST' });
  const answers = await Promise.all(Array.from({ length: 20 }, guess));
  expect(new Set(answers.map(({ status }) => status))).toEqual(new Set([404, 429]));
});

test('a task that holds its limit unread refuses more, and says when to try again', async () => {
  const body = gzipSync('x'.repeat(2 ** 20));
  const send = () => fetch(url, { method: 'POST', body, headers: { 'content-encoding': 'gzip' } });
  for (let held = 0; held < 32; held += 1) expect((await send()).status).toBe(202);
  const refused = await send();
  expect([refused.status, refused.headers.get('retry-after')]).toEqual([429, '5']);
});
