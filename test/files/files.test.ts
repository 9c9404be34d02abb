import { once } from 'node:events';
import { renameSync, rmSync, writeFileSync } from 'node:fs';
import { request } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { pathToFileURL } from 'node:url';
import { gunzipSync } from 'node:zlib';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { AgentFiles } from '#features/files';
import { ageTask } from '#features/retention';
import { AgentClient } from '#public/client';
import { testAgent } from '#public/testing';
import { Broker } from '#stores/jetstream';
import { TaskLog } from '#stores/log';
import { openObjectStore } from '#stores/objects';
import { createLogger } from '#support/platform';
import compress from '../../examples/compress.js';
import { writeKeys } from '../protocol/support/keys.js';
import { scratchDir, startStack, until, type Stack } from '../support/index.js';
import { checkContract, keysIn } from './contract.js';

let opened = 0;
const reader = {
  id: 'reader',
  card: { name: 'Reader', description: 'Copies a file, across a replay', defaultInputModes: ['*/*'] },
  async run(task) {
    const [part] = task.message.parts;
    const said = await text(task.readFile(part.data ?? part)).catch((error) => error.message);
    const copy = await task.writeFile('copy.txt', () => (opened++, [said]));
    if (task.text === 'sleep') await task.sleep('1500ms');
    if (task.text === 'fail' && !failed.has(said)) return (failed.add(said), task.fail('Once.'));
    await task.artifact('copy').end(copy);
  },
};
const failed = new Set<string>();

const folder = join(scratchDir('objects'), 'store');
const storeUrl = pathToFileURL(folder).href;
const store = await openObjectStore(storeUrl);
let stack: Stack;
beforeAll(async () => {
  const keys = writeKeys({ alice: {}, bob: {}, audrey: { roles: ['auditor'] } });
  const edgeArgs = ['--api-keys', keys, '--file-quota-mb', '60'];
  stack = await startStack({
    agents: [compress, reader],
    inProcess: true,
    edgeArgs,
    env: { TIDEMARK_OBJECT_STORE: storeUrl },
  });
});
afterAll(() => stack.stop());

const as = (who: string, more = {}) => ({ authorization: `Bearer ${who}`, ...more });
const clientOf = (who: string, agent = 'reader') =>
  new AgentClient(stack.agentUrl(agent), { headers: as(who) });
const upload = (content: string, who = 'alice', more = {}) =>
  clientOf(who).attach(new Blob([content], { type: 'text/html' }), {
    filename: 'Zoë "x".html',
    upload: true,
    ...more,
  });
const statusOf = async (part, who = 'alice') =>
  (await fetch(part.url, { method: 'HEAD', headers: as(who) })).status;
const keysOf = (part) => keysIn(store, `files/reader/${part.url.split('/').at(-1)}`);
async function finished(id: string, who = 'alice') {
  const task: any = await until(async () => {
    const found = await clientOf(who).get(id);
    return /COMPLETED|FAILED/.test(found.status.state) && found;
  });
  const copy = task.artifacts?.[0].parts[0];
  return { id, copy, said: copy && (await text(clientOf(who).download(copy))) };
}
const run = async (parts, who = 'alice') =>
  finished(((await clientOf(who).submit(parts)) as any).task.id, who);
function begin(bytes: number) {
  const headers = as('alice', { 'content-length': bytes });
  const sending = request(`${stack.agentUrl('reader')}/files`, { method: 'POST', headers }).on(
    'error',
    () => {},
  );
  sending.write('a beginning');
  return sending;
}

test('a folder keeps the contract of a store', async () => {
  await checkContract(await openObjectStore(pathToFileURL(scratchDir()).href));
});

test('a download takes ranges, is inert in a browser, and is for its owner and auditors', async () => {
  const part = await upload('<script>1</script>');
  expect(part).toMatchObject({
    filename: 'Zoë "x".html',
    mediaType: 'text/html',
    metadata: { 'tidemark/size': 18 },
  });
  const ranged = await fetch(part.url!, { headers: as('alice', { range: 'bytes=1-6' }) });
  expect([ranged.status, await ranged.text()]).toEqual([206, 'script']);
  expect(Object.fromEntries(ranged.headers)).toMatchObject({
    'content-range': 'bytes 1-6/18',
    'content-type': 'application/octet-stream',
    'content-disposition': expect.stringMatching(/^attachment; /),
    'content-security-policy': expect.stringContaining('sandbox'),
  });
  expect((await fetch(part.url!, { headers: as('alice', { range: 'bytes=18-' }) })).status).toBe(416);
  const statuses = await Promise.all(['alice', 'audrey', 'bob', 'nobody'].map((who) => statusOf(part, who)));
  expect(statuses).toEqual([200, 200, 404, 401]);
});

test('only its owner can attach a file, and a task reads only its own', async () => {
  const part = await upload('private');
  for (const who of ['bob', 'audrey'])
    await expect(clientOf(who).submit([part])).rejects.toThrow('a file that you uploaded');
  await expect(clientOf('alice', 'compress').submit([part])).rejects.toThrow('to this agent');
  expect((await run([{ data: { url: part.url } }], 'bob')).said).toMatch('File not found');
  const { id, said, copy } = await run([part]);
  expect([said, await statusOf(copy, 'bob')]).toEqual(['private', 404]);
  const url = `${stack.edge().url}/callbacks/reader/${id}/files/${part.url!.split('/').at(-1)}`;
  expect((await fetch(url, { headers: as('alice') })).status).toBe(404);
});

test('a repeated key gives the first file', async () => {
  const first = await upload('one', 'alice', { idempotencyKey: 'k' });
  expect(await upload('one', 'alice', { idempotencyKey: 'k' })).toEqual(first);
  expect((await upload('one', 'bob', { idempotencyKey: 'k' })).url).not.toBe(first.url);
  await expect(upload('another', 'alice', { idempotencyKey: 'k' })).rejects.toThrow('another file');
});

test.each([
  [5e9 + 1, 413, '5 GB'],
  [61e6, 507, 'quota of 60 MB'],
])('an upload of %d bytes is refused before it is sent', async (bytes, status, words) => {
  const sending = begin(bytes);
  const [response] = await once(sending, 'response');
  expect([response.statusCode, await text(response)]).toEqual([status, expect.stringContaining(words)]);
  sending.destroy();
});

test('an upload that is cut short leaves nothing', async () => {
  const before = await keysIn(store, 'files');
  const sending = begin(1000);
  await until(async () => (await keysIn(store, '.unfinished')).length === 1);
  sending.destroy();
  await until(async () => (await keysIn(store, '.unfinished')).length === 0);
  expect(await keysIn(store, 'files')).toEqual(before);
});

test('a store that is down gives a retryable error, and an edge with none names the flag', async () => {
  const post = (edge: number) =>
    fetch(`${stack.agentUrl('reader', edge)}/files`, { method: 'POST', body: 'x', headers: as('alice') });
  renameSync(folder, `${folder}-away`);
  writeFileSync(folder, '');
  const down = await post(0);
  rmSync(folder);
  renameSync(`${folder}-away`, folder);
  expect([down.status, down.headers.get('retry-after')]).toEqual([503, '1']);
  const args = ['--public-url', stack.edge().url];
  const bare = await stack.add('edge', { args, env: { TIDEMARK_OBJECT_STORE: '' } });
  expect(await (await post(1)).text()).toMatch('--object-store');
  await bare.stop();
});

test('a retry of a task can read its files', async () => {
  const { id } = await run([await upload('again'), { text: 'fail' }]);
  const retry = await fetch(`${stack.agentUrl('reader')}/tasks/${id}/retry`, {
    method: 'POST',
    headers: as('alice', { 'content-type': 'application/json' }),
    body: '{}',
  });
  const { said, copy } = await finished(((await retry.json()) as any).task.id);
  expect([said, (await keysOf(copy)).length]).toEqual(['again', 4]);
});

test('erasure and retention take the files that no other task uses, and an unused upload expires', async () => {
  const [shared, unused] = [await upload('shared'), await upload('unused')];
  const [first, second] = [await run([shared]), await run([shared])];
  const broker = await Broker.connect(
    { natsUrl: [stack.natsUrl], replicas: 1 },
    'test',
    createLogger('test', 'silent'),
  );
  onTestFinished(() => broker.close());
  const log = new TaskLog(broker, 'reader');
  const age = (id, stage) => ageTask(log, id, { stage, actor: { role: 'operator', id: 'test' } });
  await age(first.id, 'erased');
  await age(second.id, 'folded');
  expect([await statusOf(first.copy), await statusOf(shared)]).toEqual([404, 200]);
  await new AgentFiles(store, log).sweep(Date.now());
  expect([await keysOf(first.copy), await statusOf(unused)]).toEqual([[], 200]);
  await new AgentFiles(store, log).sweep(Date.now() + 26 * 3_600_000);
  expect([await keysOf(unused), await statusOf(shared)]).toEqual([[], 200]);

  await age(second.id, 'expired');
  await stack.add('projector');
  await until(async () => (await keysOf(shared)).length + (await keysOf(second.copy)).length === 0);
});

test('the client puts a small file in the message', async () => {
  const part = await clientOf('alice').attach(new File(['small'], 'a.txt'));
  expect(part).toMatchObject({ raw: btoa('small'), filename: 'a.txt' });
  expect(await text(clientOf('alice').download(part))).toBe('small');
});

test('in the test kit, a file is whole after any crash, and a replay does not write it again', async () => {
  const agent = testAgent(compress);
  for await (const result of agent.sendWithEachCrash(agent.upload('words', { filename: 'a.txt' })))
    expect(gunzipSync(agent.download(result.task!.artifacts![0]!.parts[0]!)).toString()).toBe('words');
  const sleeper = testAgent(reader);
  opened = 0;
  const result = await sleeper.send([sleeper.upload('once'), 'sleep']);
  expect([result.state, opened]).toEqual(['completed', 1]);
});
