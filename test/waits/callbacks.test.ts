import { once } from 'node:events';
import { connect } from 'node:net';
import { gzipSync } from 'node:zlib';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { writeKeys } from '../protocol/support/keys.js';
import { rpcResult, startStack, until, userMessage, type Stack } from '../support/index.js';

const urls = new Map<string, string[]>();
const taken = new Map<string, any[]>();
const agent = {
  id: 'hooks',
  card: { name: 'Hooks', description: 'Takes callbacks until one says stop' },
  async run(task) {
    urls.set(task.id, [await task.callbackUrl('paid'), await task.callbackUrl('other')]);
    const seen: unknown[] = [];
    taken.set(task.id, seen);
    for (let next; (next = await task.waitFor('paid')).text !== 'stop';) seen.push(next);
  },
};

let stack: Stack;
beforeAll(async () => {
  stack = await startStack({ agents: [agent], inProcess: true });
});
afterAll(() => stack.stop());

const call = (method: string, params: object) => rpcResult(stack.agentUrl('hooks'), method, params);
const post = (url: string, body?: any, headers = {}) => fetch(url, { method: 'POST', body, headers });
const typed = (type: string) => ({ 'content-type': type });
const FORM = 'application/x-www-form-urlencoded';

async function start() {
  const configuration = { returnImmediately: true };
  const { id } = (await call('SendMessage', { message: userMessage('go'), configuration })).task;
  const [url, other] = await until(() => urls.get(id));
  const finish = async () => {
    expect((await post(url, 'stop')).status).toBe(202);
    await until(async () => (await call('GetTask', { id })).status.state === 'TASK_STATE_COMPLETED');
    return taken.get(id)!;
  };
  return { id, url, other, finish };
}

test('a sender that leaves early stores its whole body or nothing, so its retry counts', async () => {
  const { url, finish } = await start();
  const { port, pathname } = new URL(url);
  const head = `POST ${pathname} HTTP/1.1\r\nHost: 127.0.0.1\r\nIdempotency-Key: k\r\nContent-Length: 4\r\n\r\n`;
  for (const body of ['pa', 'paid'])
    await once(
      connect(Number(port), '127.0.0.1')
        .end(head + body)
        .resume(),
      'close',
    );
  expect((await post(url, 'paid', { 'idempotency-key': 'k' })).status).toBe(202);
  expect((await finish()).map(({ text }) => text)).toEqual(['paid']);
});

test('bodies arrive in order, with their exact text, as senders really write them', async () => {
  const { url, finish } = await start();
  const json = '{ "total": 1.50, "to": "Zoë" }\n';
  const data = { total: 1.5, to: 'Zoë' };
  const cases: [any, object, object][] = [
    [json, typed('application/json'), { text: json, data }],
    [json, typed(FORM), { text: json, data }],
    [json, typed('text/plain; charset=UTF-8'), { text: json, data }],
    [`\uFEFF${json}`, typed('application/cloudevents+json'), { text: `\uFEFF${json}`, data }],
    [Buffer.from(json, 'utf16le'), typed('application/json; charset="utf-16le"'), { text: json, data }],
    [gzipSync(json), { ...typed('application/json'), 'content-encoding': 'gzip' }, { text: json, data }],
    [
      'a=1&a=2&to=Zo%C3%AB+B',
      typed(FORM),
      { text: 'a=1&a=2&to=Zo%C3%AB+B', data: { a: ['1', '2'], to: 'Zoë B' } },
    ],
    ['to=Zo%EB', typed(`${FORM}; charset=windows-1252`), { text: 'to=Zo%EB', data: { to: 'Zoë' } }],
    ['[urgent] \0paid', {}, { text: '[urgent] \0paid' }],
    [undefined, typed('application/json'), { text: '' }],
  ];
  for (const [body, headers] of cases) expect((await post(url, body, headers)).status).toBe(202);
  const form = new FormData();
  form.append('to', 'Zoë');
  form.append('scan', new Blob([Buffer.from([255, 0])], { type: 'image/png' }), 'a.png');
  await post(url, form);
  const seen = await finish();
  expect(seen.pop().data).toEqual({
    to: 'Zoë',
    scan: { filename: 'a.png', mediaType: 'image/png', raw: '/wA=' },
  });
  expect(seen.map(({ text, data }) => ({ text, data }))).toEqual(cases.map(([, , expected]) => expected));
});

test('a foreign page may post, and the agent sees signatures but no credential', async () => {
  const { url, finish } = await start();
  const secrets = {
    authorization: 'a',
    cookie: 'a',
    'x-api-key': 'a',
    'x-gitlab-token': 'a',
    'x-original-uri': url,
  };
  const kept = { origin: 'https://shop.example', 'stripe-signature': 't=1', 'idempotency-key': 'k' };
  expect((await post(url, 'x', { ...secrets, ...kept })).status).toBe(202);
  const [{ headers }] = await finish();
  expect(headers).toMatchObject(kept);
  expect(Object.keys(secrets).filter((name) => name in headers)).toEqual([]);
});

test('a key delivers once for each name, and its retry is still accepted after the end', async () => {
  const { url, other, finish } = await start();
  const send = async (to: string) =>
    ((await (await post(to, 'x', { 'idempotency-key': 'k' })).json()) as any).duplicate;
  expect((await Promise.all([send(url), send(url), send(url)])).filter(Boolean)).toHaveLength(2);
  expect(await send(other)).toBe(false);
  expect(await finish()).toHaveLength(1);
  expect([await send(url), (await post(url, 'late')).status]).toEqual([true, 410]);
});

test('what is refused delivers nothing, and every wrong URL gets the same answer', async () => {
  const [{ id, url, finish }, second] = await Promise.all([start(), start()]);
  const wrong = [
    url.slice(0, -1),
    `${url}/x`,
    `${url}%`,
    url.replace(id, second.id),
    url.replace(id, 'x'),
    url.replace('hooks', 'nobody'),
  ];
  const answers = await Promise.all(wrong.map((each) => post(each, 'x')));
  expect(answers.map(({ status }) => status)).toEqual(wrong.map(() => 404));
  expect(new Set(await Promise.all(answers.map((answer) => answer.text()))).size).toBe(1);
  for (const method of ['GET', 'HEAD', 'PUT', 'OPTIONS'])
    expect((await fetch(url, { method })).status).toBe(405);
  const large = 'x'.repeat(2 ** 20 + 1);
  expect((await post(url, large)).status).toBe(413);
  expect((await post(url, gzipSync(large), { 'content-encoding': 'gzip' })).status).toBe(413);
  for (const [body, type, cause] of [
    ['{"a":', 'application/json', 'not valid JSON'],
    ['['.repeat(100), 'application/json', 'nest'],
    [Buffer.from([0xeb]), 'text/plain', 'charset'],
    ['x', 'multipart/form-data; boundary=b', 'multipart'],
  ] as const) {
    const answer = await post(url, body, typed(type));
    expect([answer.status, await answer.text()]).toEqual([400, expect.stringContaining(cause)]);
  }
  expect(await finish()).toEqual([]);
});

test('the owner needs no URL, and neither the task nor its history shows one', async () => {
  const { id, url, finish } = await start();
  const sent = await stack.cli(['callback', id, 'paid', '{"ok":true}', '--url', new URL(url).origin]);
  expect(sent).toMatchObject({ code: 0 });
  expect(await finish()).toMatchObject([{ data: { ok: true } }]);
  const timeline = await (await fetch(new URL(`/history/agents/hooks/tasks/${id}/events`, url))).text();
  expect(timeline + JSON.stringify(await call('GetTask', { id }))).not.toMatch(/callbacks\/|secret/);
});

test('an operator may deliver by name and an auditor may not; a public address outlasts a listening one', async () => {
  const keys = writeKeys({
    stranger: {},
    auditor: { roles: ['auditor'] },
    operator: { roles: ['operator'] },
  });
  const args = ['--api-keys', keys, '--public-url', 'https://agents.example.com'];
  const { id, url, finish } = await start();
  const guarded = await stack.add('edge', { args });
  const statuses: number[] = [];
  for (const key of ['wrong', 'stranger', 'auditor', 'operator']) {
    const answer = await post(`${guarded.url}/agents/hooks/tasks/${id}/callbacks/paid`, key, {
      'x-api-key': key,
    });
    statuses.push(answer.status);
  }
  expect(statuses).toEqual([401, 404, 403, 202]);
  expect((await post(guarded.url + new URL(url).pathname, 'no key')).status).toBe(202);
  expect((await finish()).map(({ text }) => text)).toEqual(['operator', 'no key']);

  await stack.add('edge');
  expect((await start()).url).toMatch(/^https:\/\/agents\.example\.com\/callbacks\/hooks\//);
});
