import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import type { Wire } from '../../support/index.js';

export interface Received {
  headers: IncomingHttpHeaders;
  body: Wire;
  id: string;
  generation: number;
}

type Reply = (response: ServerResponse, received: Received[]) => unknown;

/** One server on loopback, with a path for each webhook that a test asks for. */
export async function startWebhooks() {
  const hooks: { received: Received[]; reply: Reply }[] = [];
  const server = createServer((request, response) => {
    const { headers, url = '' } = request;
    const hook = hooks[Number.parseInt(url.slice(1))];
    if (!hook) return void response.end();
    json(request).then(
      (body) => {
        const [id, generation] = [
          String(headers['tidemark-delivery-id']),
          Number(headers['tidemark-generation']),
        ];
        hook.received.push({ headers, body, id, generation });
        hook.reply(response, hook.received);
      },
      () => response.destroy(),
    );
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const origin = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return {
    origin,
    add(reply: Reply = (response) => response.end()) {
      const received: Received[] = [];
      return { url: `${origin}/${hooks.push({ received, reply }) - 1}`, received };
    },
    stop: () => server.close().closeAllConnections(),
  };
}

export type Webhooks = Awaited<ReturnType<typeof startWebhooks>>;
