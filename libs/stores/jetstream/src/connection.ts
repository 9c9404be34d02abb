import { readFileSync } from 'node:fs';
import { connect, credsAuthenticator, type ConnectionOptions, type NatsConnection } from 'nats';
import type { NatsConnectionImpl } from 'nats/lib/nats-base-client/nats.js';
import type { NatsSettings } from '#support/settings';

/**
 * Connects to one of the servers, and can later move to any of them. The client library forgets each server that fails
 * before its first connection, and only a cluster that advertises its nodes would name it again. Its one public remedy,
 * `waitOnFirstConnect`, would also wait for ever on bad credentials.
 */
export async function connectToAny(options: ConnectionOptions): Promise<NatsConnection> {
  const nats = await connect(options);
  const { servers } = (nats as NatsConnectionImpl).protocol;
  const kept = new Set(servers.getServers().map(({ src }) => src));
  for (const server of [options.servers ?? []].flat()) if (!kept.has(server)) servers.addServer(server);
  return nats;
}

export function connectOptions(settings: NatsSettings, name: string): ConnectionOptions {
  const urls = settings.natsUrl.map(
    (written) => new URL(written.includes('://') ? written : `nats://${written}`),
  );
  const { natsCa: caFile, natsCert: certFile, natsKey: keyFile, natsCreds } = settings;
  const wantsTls = urls.some((url) => url.protocol === 'tls:') || (caFile ?? certFile) !== undefined;
  return {
    name,
    servers: urls.map((url) => url.host),
    ...credentialsIn(urls.find((url) => url.username)),
    ...(natsCreds && { authenticator: credsAuthenticator(readFileSync(natsCreds)) }),
    ...(wantsTls && { tls: { caFile, certFile, keyFile } }),
    inboxPrefix: settings.natsInbox,
    maxReconnectAttempts: -1,
    // A worker must be back well within the time that another waits before taking its tasks over.
    reconnectTimeWait: 250,
    reconnectJitterTLS: 100,
    timeout: 3000,
    pingInterval: 2000,
    maxPingOut: 3,
    ignoreAuthErrorAbort: true,
    noAsyncTraces: true,
  };
}

/** The client library drops a URL's user information, so it is passed as options. */
function credentialsIn(url: URL | undefined): ConnectionOptions {
  if (!url) return {};
  const user = decodeURIComponent(url.username);
  return url.password ? { user, pass: decodeURIComponent(url.password) } : { token: user };
}
