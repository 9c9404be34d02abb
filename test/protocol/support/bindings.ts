import * as sdk from '@a2a-js/sdk';
import { JsonRpcTransportFactory, RestTransportFactory, type Transport } from '@a2a-js/sdk/client';
import { GrpcTransportFactory } from '@a2a-js/sdk/client/grpc';
import { LegacyJsonRpcTransport, LegacyRestTransport } from '@a2a-js/sdk/compat/v0_3/client';
import { LegacyGrpcTransport } from '@a2a-js/sdk/compat/v0_3/client/grpc';
import { userMessage, type Role, type Wire } from '../../support/index.js';

export const CURRENT = ['JSON-RPC', 'HTTP+JSON', 'gRPC'] as const;
export const BINDINGS = [...CURRENT, 'JSON-RPC 0.3', 'HTTP+JSON 0.3', 'gRPC 0.3'] as const;
export type Binding = (typeof BINDINGS)[number];

function transportOf(binding: Binding, url: string, grpc: string): Transport | Promise<Transport> {
  const card = sdk.AgentCard.fromJSON({});
  return {
    'JSON-RPC': () => new JsonRpcTransportFactory().create(url, card),
    'HTTP+JSON': () => new RestTransportFactory().create(url, card),
    gRPC: () => new GrpcTransportFactory().create(grpc, card),
    'JSON-RPC 0.3': () => new LegacyJsonRpcTransport({ endpoint: url }),
    'HTTP+JSON 0.3': () => new LegacyRestTransport({ endpoint: url }),
    'gRPC 0.3': () => new LegacyGrpcTransport({ endpoint: grpc }),
  }[binding]();
}

export interface Connection {
  agent?: string;
  key?: string;
  headers?: Record<string, string>;
  signal?: AbortSignal;
}

/** The official SDK's client for one binding, taking and giving ProtoJSON, so that one test can drive them all. */
export async function connect(edge: Role, binding: Binding, connection: Connection = {}) {
  const { agent = 'scripted', key, headers, signal } = connection;
  const transport = await transportOf(binding, `${edge.url}/agents/${agent}`, `127.0.0.1:${edge.grpcPort}`);
  const legacy = binding.endsWith('0.3');
  const serviceParameters = {
    ...(!legacy && { 'A2A-Version': '1.0' }),
    ...(key && { Authorization: `Bearer ${key}` }),
    ...headers,
  };
  const options = { serviceParameters, signal };
  const routed = (fields: object) => ({ ...(binding === 'gRPC' && { tenant: agent }), ...fields });
  const sending = (text: string, fields?: object, configuration?: object) =>
    sdk.SendMessageRequest.fromJSON(routed({ message: userMessage(text, fields), configuration }));
  const task = (result: sdk.Task): Wire => sdk.Task.toJSON(result);
  const config = (result: sdk.TaskPushNotificationConfig): Wire =>
    sdk.TaskPushNotificationConfig.toJSON(result);
  async function* frames(stream: AsyncIterable<sdk.StreamResponse>): AsyncGenerator<Wire, void> {
    for await (const frame of stream) yield sdk.StreamResponse.toJSON(frame);
  }
  return {
    legacy,
    send: async (...message: Parameters<typeof sending>) =>
      task((await transport.sendMessage(sending(...message), options)) as sdk.Task),
    stream: (...message: Parameters<typeof sending>) =>
      frames(transport.sendMessageStream(sending(...message), options)),
    get: async (id: string, historyLength?: number) =>
      task(await transport.getTask(sdk.GetTaskRequest.fromJSON(routed({ id, historyLength })), options)),
    list: async (query: object = {}): Promise<Wire> =>
      transport.listTasks(sdk.ListTasksRequest.fromJSON(routed(query)), options),
    cancel: async (id: string) =>
      task(await transport.cancelTask(sdk.CancelTaskRequest.fromJSON(routed({ id })), options)),
    subscribe: (id: string) =>
      frames(transport.resubscribeTask(sdk.SubscribeToTaskRequest.fromJSON(routed({ id })), options)),
    createConfig: async (fields: object) =>
      config(
        await transport.createTaskPushNotificationConfig(
          sdk.TaskPushNotificationConfig.fromJSON(routed(fields)),
          options,
        ),
      ),
    getConfig: async (taskId: string, id: string) =>
      config(
        await transport.getTaskPushNotificationConfig({ tenant: '', ...routed({}), taskId, id }, options),
      ),
    async listConfigs(taskId: string, page: object = {}) {
      const request = sdk.ListTaskPushNotificationConfigsRequest.fromJSON(routed({ taskId, ...page }));
      const { configs, nextPageToken } = await transport.listTaskPushNotificationConfig(request, options);
      return { configs: configs.map(config), nextPageToken };
    },
    deleteConfig: (taskId: string, id: string) =>
      transport.deleteTaskPushNotificationConfig({ tenant: '', ...routed({}), taskId, id }, options),
    extendedCard: () => transport.getExtendedAgentCard({ tenant: '', ...routed({}) }, options),
  };
}

export type Connected = Awaited<ReturnType<typeof connect>>;

/** The error that a call or a stream must end with. */
export async function refusal(attempt: Promise<unknown> | AsyncIterable<unknown>): Promise<Error> {
  try {
    if (attempt instanceof Promise) await attempt;
    else for await (const _ of attempt);
  } catch (error) {
    return error as Error;
  }
  throw new Error('it was not refused');
}

export const textIn = (holder: Wire): string => holder.parts.map((part: Wire) => part.text).join('');
export const stateIn = (frame: Wire): string | undefined => (frame.task ?? frame.statusUpdate)?.status.state;
