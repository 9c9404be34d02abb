import { once } from 'node:events';
import { request as httpRequest, type IncomingMessage } from 'node:http';
import { request as httpsRequest, type RequestOptions } from 'node:https';
import { text } from 'node:stream/consumers';
import { SendMessageRequest } from '@a2a-js/sdk';
import { A2AService } from '@a2a-js/sdk/server/grpc';
import { Client, credentials, Metadata, type ChannelCredentials, type ServiceError } from '@grpc/grpc-js';
import type { Role } from '../../support/index.js';

/** For what `fetch` will not do: set Host, or trust one certificate. */
export async function rawGet(url: string, options: RequestOptions) {
  const request = (url.startsWith('https') ? httpsRequest : httpRequest)(url, options).end();
  const [response] = (await once(request, 'response')) as [IncomingMessage];
  return { status: response.statusCode, body: await text(response) };
}

const asIs = (bytes: Buffer) => bytes;

export const sendMessageBytes = (request: object) =>
  A2AService.sendMessage.requestSerialize(SendMessageRequest.fromJSON(request) as never);

/** A gRPC client that sends and receives bytes. */
export function rawGrpc(edge: Role, channel: ChannelCredentials = credentials.createInsecure()) {
  const client = new Client(`${channel._isSecure() ? 'localhost' : '127.0.0.1'}:${edge.grpcPort}`, channel);
  const metadataFor = (path: string) =>
    Metadata.fromHttp2Headers(path.startsWith('/lf.') ? { 'a2a-version': '1.0' } : {});
  return {
    /** Gives the error, if any. */
    unary: (path: string, request: Buffer) =>
      new Promise<ServiceError | null>((resolve) =>
        client.makeUnaryRequest(path, asIs, asIs, request, metadataFor(path), resolve),
      ),
    stream: (path: string, request: Buffer) =>
      client.makeServerStreamRequest(path, asIs, asIs, request, metadataFor(path)),
    close: () => client.close(),
  };
}
