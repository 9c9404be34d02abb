import { afterAll, beforeAll, expect, it } from 'vitest';
import { rpcResult, startStack, userMessage } from '../support/index.js';

let stack, url;

beforeAll(async () => {
  const card = { name: 'Echo', description: '', defaultInputModes: ['text/plain', 'image/*'] };
  const run = (task) => (task.text === 'ask' ? task.ask('?') : task.text);
  stack = await startStack({
    agents: [
      { id: 'strict', card, run },
      { id: 'echo', card, run },
    ],
    inProcess: true,
  });
  url = stack.agentUrl('strict');
});
afterAll(() => stack?.stop());

const HEADERS = { 'Content-Type': 'application/json', 'A2A-Version': '1.0' };
const call = (method, params) => JSON.stringify({ jsonrpc: '2.0', id: 7, method, params });
const sending = (fields, rest = {}) => call('SendMessage', { message: userMessage('hi', fields), ...rest });
const post = async (body, headers = {}, to = url) => {
  const response = await fetch(to, { method: 'POST', body, headers: { ...HEADERS, ...headers } });
  return { status: response.status, ...(await response.json()) };
};
const nested = (depth) => JSON.parse(`${'['.repeat(depth)}${']'.repeat(depth)}`);
const UNKNOWN = '00000000-0000-8000-8000-000000000000';

it.each([
  ['malformed JSON', '{"jsonrpc":', -32700, 'not valid JSON'],
  ['an empty body', '', -32700, 'empty'],
  ['text that is not UTF-8', Buffer.from(sending({ messageId: 'café' }), 'latin1'), -32700, 'UTF-8'],
  ['a batch', `[${sending({})}]`, -32600, 'Batches'],
  ['no jsonrpc', '{"id":1,"method":"GetTask"}', -32600, 'jsonrpc'],
  ['an object as id', '{"jsonrpc":"2.0","id":{},"method":"GetTask"}', -32600, 'id'],
  ['no method', '{"jsonrpc":"2.0","id":1}', -32600, 'method'],
  ['an unknown method', call('constructor', {}), -32601, 'method'],
  ['params as a list', call('GetTask', []), -32602, 'params'],
  ['no message', call('SendMessage', {}), -32602, 'message: is required'],
  ['no message id', sending({ messageId: undefined }), -32602, 'message.messageId'],
  ["the agent's role", sending({ role: 'ROLE_AGENT' }), -32602, 'message.role'],
  ['no parts', sending({ parts: [] }), -32602, 'message.parts'],
  ['a null part', sending({ parts: [null] }), -32602, 'message.parts[0]'],
  ['a part of two kinds', sending({ parts: [{ text: 'a', url: 'b' }] }), -32602, 'message.parts[0]'],
  ['bad base64', sending({ parts: [{ raw: '***' }] }), -32602, 'message.parts[0].raw'],
  [
    'a mistyped flag',
    sending({}, { configuration: { returnImmediately: 'yes' } }),
    -32602,
    'configuration.returnImmediately',
  ],
  ['a negative history length', call('GetTask', { id: UNKNOWN, historyLength: -1 }), -32602, 'historyLength'],
  ['a page too large', call('ListTasks', { pageSize: 101 }), -32602, 'pageSize'],
  ['a made-up page token', call('ListTasks', { pageToken: 'abc' }), -32602, 'pageToken'],
  ['an unknown state', call('ListTasks', { status: 'done' }), -32602, 'status'],
  ['an unknown task', call('GetTask', { id: UNKNOWN }), -32001, 'not found'],
  ['a wildcard as task id', call('SubscribeToTask', { id: '>' }), -32001, 'not found'],
  ['a follow-up to an unknown task', sending({ taskId: UNKNOWN }), -32001, 'not found'],
  [
    'an unknown media type',
    sending({ parts: [{ raw: 'AA==', mediaType: 'video/mp4' }] }),
    -32005,
    'message.parts[0].mediaType',
  ],
  ['nesting over 64', sending({ parts: [{ data: nested(60) }] }), -32600, '64'],
  ['a million brackets', '['.repeat(1e6), -32600, '64'],
  ['a request over 16 MiB', sending({ parts: [{ text: 'x'.repeat(2 ** 24) }] }), -32600, '16 MiB'],
])('%s gets its error, which names the cause and no internals', async (_, body, code, cause) => {
  const { error } = await post(body);
  expect(error).toMatchObject({ code, message: expect.stringContaining(cause) });
  expect(JSON.stringify(error)).not.toMatch(/node_modules|\.[jt]s:|TM_LOG|\btm\./);
});

it('a 1.0 method without A2A-Version is told which header to add', async () => {
  expect(await post(sending({}), { 'A2A-Version': '' })).toMatchObject({
    id: 7,
    error: { code: -32009, message: expect.stringContaining('A2A-Version: 1.0') },
  });
});

it('a form post is told which Content-Type to send', async () => {
  const { error } = await post(sending({}), { 'Content-Type': 'application/x-www-form-urlencoded' });
  expect(error).toMatchObject({ code: -32005, message: expect.stringContaining('Content-Type') });
});

it('an unknown agent is not found', async () => {
  expect(await post(sending({}), {}, stack.agentUrl('nobody'))).toMatchObject({
    status: 404,
    error: { message: expect.stringContaining('agent') },
  });
});

it('REST gives the same causes as a google.rpc.Status', async () => {
  const { error } = await post(
    '{"message":{"role":"ROLE_USER","parts":[{"text":"a"}]}}',
    {},
    `${url}/message:send`,
  );
  expect(error).toMatchObject({ code: 400, status: 'INVALID_ARGUMENT' });
  expect(error.details[1].fieldViolations).toEqual([
    { field: 'message.messageId', description: 'is required' },
  ]);
  expect((await fetch(`${url}/tasks/%E0%A4%A`, { headers: HEADERS })).status).toBe(400);
});

it('none of that stored anything', async () => {
  expect((await rpcResult(url, 'ListTasks', {})).totalSize).toBe(0);
});

it('a mismatched context is refused, and the task is untouched', async () => {
  const echo = stack.agentUrl('echo');
  const { task } = await rpcResult(echo, 'SendMessage', { message: userMessage('ask') });
  const { error } = await post(sending({ taskId: task.id, contextId: 'another' }), {}, echo);
  expect(error).toMatchObject({ code: -32602, message: expect.stringContaining('message.contextId') });
  expect(await rpcResult(echo, 'GetTask', { id: task.id })).toEqual(task);
});

it.each([
  [
    'snake_case names and unknown fields',
    call('SendMessage', {
      extra: 1,
      message: { message_id: 'm1', role: 1, parts: [{ text: 'hi', kind: 'text' }] },
    }),
  ],
  [
    'a byte order mark and CRLF',
    `\uFEFF${JSON.stringify(JSON.parse(sending({})), null, 2).replaceAll('\n', '\r\n')}\r\n`,
  ],
  [
    'nulls for unused fields',
    sending({ taskId: null, contextId: '', parts: [{ text: 'hi', raw: null, data: null }] }),
  ],
  [
    'a media type with a parameter',
    sending({
      parts: [
        { text: 'hi', mediaType: 'Text/Plain; charset=utf-8' },
        { raw: 'AA', mediaType: 'image/png' },
      ],
    }),
  ],
  ['nesting of exactly 64', sending({ parts: [{ text: 'hi' }, { data: nested(59) }] })],
])('%s are accepted', async (_, body) => {
  const { result } = await post(body, {}, stack.agentUrl('echo'));
  expect(result.task.status.message.parts).toEqual([{ text: 'hi' }]);
});
