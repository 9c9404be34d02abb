import { randomUUID } from 'node:crypto';
import { SendMessageRequest } from '@a2a-js/sdk';
import {
  ClientFactory,
  DefaultAgentCardResolver,
  JsonRpcTransportFactory,
  RestTransportFactory,
  type Client,
} from '@a2a-js/sdk/client';
import { sseFrames, type SseFrame, type Wire } from './sse.js';
import { until } from './until.js';

export interface CallOptions {
  headers?: Record<string, string>;
  signal?: AbortSignal;
}

export interface SdkClientOptions {
  transport?: 'JSONRPC' | 'HTTP+JSON';
  /** Sent with every request. */
  headers?: Record<string, string>;
}

/** A user's message as it goes on the wire. */
export function userMessage(text: string, fields: object = {}) {
  return { messageId: randomUUID(), role: 'ROLE_USER', parts: [{ text }], ...fields };
}

/** The same as a request for the SDK's client. `fields` go on the message. */
export function sdkRequest(text: string, fields: object = {}, configuration?: object): SendMessageRequest {
  return SendMessageRequest.fromJSON({ message: userMessage(text, fields), configuration });
}

/** Posts a JSON-RPC request to an agent's JSON-RPC URL, and leaves the response unread. */
export function postRpc(url: string, method: string, params: unknown, options: CallOptions = {}) {
  return fetch(url, {
    method: 'POST',
    headers: { 'Content-Type': 'application/json', 'A2A-Version': '1.0', ...options.headers },
    body: JSON.stringify({ jsonrpc: '2.0', id: 1, method, params }),
    signal: options.signal,
  });
}

/** The whole JSON-RPC answer, with its `result` or its `error`. */
export async function rpc(...call: Parameters<typeof postRpc>): Promise<{ result?: Wire; error?: Wire }> {
  return (await (await postRpc(...call)).json()) as object;
}

/** The `result` of a call that must succeed. */
export async function rpcResult(...call: Parameters<typeof postRpc>): Promise<Wire> {
  const { result, error } = await rpc(...call);
  if (error) throw new Error(`${call[1]} failed: ${JSON.stringify(error)}`);
  return result;
}

/** The frames of a streaming call. Each frame's `data` is a whole JSON-RPC answer. */
export async function* rpcStream(...call: Parameters<typeof postRpc>): AsyncGenerator<SseFrame, void> {
  yield* sseFrames(await postRpc(...call));
}

/** The official SDK's client for the agent at `agentUrl`, made from its card. */
export function sdkClient(agentUrl: string, options: SdkClientOptions = {}): Promise<Client> {
  const fetchImpl: typeof fetch = (input, init) => {
    const headers = new Headers(init?.headers);
    for (const [name, value] of Object.entries(options.headers ?? {})) headers.set(name, value);
    return fetch(input, { ...init, headers });
  };
  const Transport = options.transport === 'HTTP+JSON' ? RestTransportFactory : JsonRpcTransportFactory;
  const factory = new ClientFactory({
    transports: [new Transport({ fetchImpl })],
    cardResolver: new DefaultAgentCardResolver({ fetchImpl }),
  });
  const card = `${agentUrl}/.well-known/agent-card.json`;
  return until(() => factory.createFromUrl(card, ''), 15_000, card);
}
