import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { defineAgent } from 'tidemark/agent';
import { request } from 'undici';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { AgentClient } from '#public/client';
import { rpc, rpcResult, startStack, userMessage, type Stack, type Wire } from '../support/index.js';
import { scripted } from './support/agent.js';

/** The official Python client's, which is httpx's: for the headers, and then between any two reads. */
const READ_TIMEOUT_MS = 5000;
const OLD = { headers: { 'A2A-Version': '' } };

/** It may answer with a message, so nothing is streamed until it has spoken. */
const slow = defineAgent({
  id: 'slow',
  card: { name: 'Slow', description: 'Thinks first.' },
  replies: 'task-or-message',
  run: () => sleep(READ_TIMEOUT_MS + 1000, 'at last'),
});

let stack: Stack;
beforeAll(async () => {
  stack = await startStack({ agents: [scripted, slow], inProcess: true, projectors: 0 });
});
afterAll(() => stack?.stop());

const post = (url: string, body: object, version = '1.0') =>
  request(url, {
    method: 'POST',
    headers: { 'Content-Type': 'application/json', 'A2A-Version': version },
    body: JSON.stringify(body),
    headersTimeout: READ_TIMEOUT_MS,
    bodyTimeout: READ_TIMEOUT_MS,
  });

/** One stream on each binding. */
function streams(agent: string) {
  const [url, params] = [stack.agentUrl(agent), () => ({ message: userMessage('chunks') })];
  return Promise.all([
    post(url, { jsonrpc: '2.0', id: 1, method: 'SendStreamingMessage', params: params() }),
    post(`${url}/message:stream`, params()),
  ]);
}

it("on its defaults, a stream outlasts a client's 5 s read timeout while the agent, or even the log, is silent", async () => {
  const quiet = await streams('slow');
  const texts = Promise.all(quiet.map(({ body }) => body.text()));
  stack.nats.pause();
  const unopened = await streams('scripted').finally(() => stack.nats.resume());
  for (const { body } of unopened)
    expect(await body.text()).toMatch(/TASK_STATE_COMPLETED|event: error\n.*UNAVAILABLE/);
  for (const text of await texts) expect(text).toMatch(/^: keep-alive\n\n[^]*at last/);
});

describe('a card', () => {
  it.each(['agent-card.json', 'agent.json'])(
    'at %s has a skill, though its author gave none',
    async (name) => {
      const card: Wire = await (await fetch(`${stack.agentUrl('slow')}/.well-known/${name}`)).json();
      expect(card.skills).toEqual([
        { id: 'slow', name: 'Slow', description: 'Thinks first.', tags: ['slow'] },
      ]);
    },
  );

  it('that is not extended is -32007 on 0.3, and -32004 on 1.0', async () => {
    const url = stack.agentUrl('slow');
    expect((await rpc(url, 'agent/getAuthenticatedExtendedCard', {}, OLD)).error.code).toBe(-32007);
    expect((await rpc(url, 'GetExtendedAgentCard', {})).error.code).toBe(-32004);
  });
});

describe('a 0.3 request', () => {
  const file = { uri: 'http://files.example/a', mimeType: 'text/csv' };
  const stored = [{ text: 'hi' }, { url: file.uri, mediaType: 'text/csv' }, { data: { n: 1 } }];
  const unused = { text: '', file: null, data: null, metadata: null };
  const storedParts = async (id: string) =>
    (await rpcResult(stack.agentUrl('scripted'), 'GetTask', { id })).history[0].parts;

  it.each([
    ['no kind', 'user', [{ text: 'hi' }, { file }, { data: { n: 1 } }]],
    [
      'type for kind',
      'USER',
      [
        { type: 'text', text: 'hi' },
        { type: 'file', file },
        { type: 'data', data: { n: 1 } },
      ],
    ],
    [
      'every field',
      'ROLE_USER',
      [
        { ...unused, text: 'hi' },
        { ...unused, file: { ...file, bytes: null } },
        { ...unused, kind: '', data: { n: 1 } },
      ],
    ],
  ])('is served with %s, on both bindings', async (_, role, parts) => {
    const url = stack.agentUrl('scripted');
    const params = () => ({ message: { messageId: randomUUID(), role, parts, taskId: null, contextId: '' } });
    const overRpc = await rpcResult(url, 'message/send', params(), OLD);
    const overRest: Wire = await (await post(`${url}/v1/message:send`, params(), '')).body.json();
    expect([await storedParts(overRpc.id), await storedParts(overRest.task.id)]).toEqual([stored, stored]);
  });

  it('is refused where the kind is not plain', async () => {
    const message = { messageId: 'm', role: 'user', parts: [{ text: 'hi', data: {} }] };
    const { error } = await rpc(stack.agentUrl('scripted'), 'message/send', { message }, OLD);
    expect(error).toMatchObject({ code: -32602, message: expect.stringContaining('parts[0].kind') });
  });

  it.each(['JSONRPC', 'HTTP+JSON'] as const)(
    "from the client library is read by the SDK's translation, over %s",
    async (binding) => {
      const asOldCard: typeof fetch = async (url, init) => {
        if (init?.method || !String(url as string).endsWith('.json')) return fetch(url, init);
        return Response.json({
          ...((await (await fetch(url)).json()) as object),
          supportedInterfaces: undefined,
        });
      };
      const client = new AgentClient(stack.agentUrl('scripted'), { binding, fetch: asOldCard });
      const parts = [...stored, { raw: 'AP8=', mediaType: 'image/png' }];
      const { state, task } = await client.send(parts).outcome();
      expect([state, task?.artifacts?.[0]?.parts, await storedParts(task!.id)]).toEqual([
        'completed',
        parts,
        parts,
      ]);
      await expect(client.list()).rejects.toThrow('0.3');
      expect((await client.cancel((await client.send('ask').outcome()).task!.id)).status.state).toBe(
        'TASK_STATE_CANCELED',
      );
    },
  );
});
