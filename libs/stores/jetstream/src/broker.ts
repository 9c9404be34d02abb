import {
  ErrorCode,
  Events,
  NatsError,
  type JetStreamManager,
  type Msg,
  type NatsConnection,
  type ServerInfo,
  type Subscription,
} from 'nats';
import { pause, type Logger } from '#support/platform';
import type { NatsSettings } from '#support/settings';
import { connectOptions, connectToAny } from './connection.js';
import { BrokerUnavailableError, errorOf, type ApiError } from './errors.js';
import { encodeHeaders, headersOf, type Headers, type ReceivedHeaders } from './headers.js';
import { Requests } from './requests.js';

const REQUEST_TIMEOUT_MS = 3000;
/** Below this, several writers can win one conditional append on a replicated stream. */
const OLDEST_FOR_REPLICAS = '2.10.23';

/**
 * A team's worker may create no consumer and, with permissions from the first release, knows no wake stream. It finds
 * that out by trying, and then does without.
 */
const MAY_BE_REFUSED = /^\$JS\.API\.(CONSUMER\.(DURABLE\.)?CREATE\.|STREAM\.INFO\.TM_WAKE_)/;

export interface Received {
  subject: string;
  data: Uint8Array;
  headers: ReceivedHeaders | undefined;
  reply?: string;
  respond(data: string | Uint8Array): void;
}

/** One connection to NATS, which reconnects for ever. Requests fail at once while it is down. */
export class Broker {
  connected = true;
  /** By `performance.now`. */
  reconnectedAt = -Infinity;
  private readonly listeners = new Set<(connected: boolean) => void>();

  private readonly requests: Requests;
  private round?: (() => unknown)[];
  private lastServer: ServerInfo | undefined;

  private constructor(
    readonly nats: NatsConnection,
    readonly replicas: number,
    readonly inboxPrefix: string | undefined,
    readonly logger: Logger,
  ) {
    this.requests = new Requests(nats, inboxPrefix);
    this.lastServer = nats.info;
    void this.followStatus();
  }

  /** Waits for a server that is not up yet, unless `wait` is false. Bad credentials are an error at once. */
  static async connect(
    settings: NatsSettings,
    name: string,
    logger: Logger,
    { wait = true } = {},
  ): Promise<Broker> {
    const options = connectOptions(settings, name);
    const where = `NATS at ${[options.servers].flat().join(', ')}`;
    for (let tries = 0; ; tries += 1) {
      const nats = await connectToAny(options).catch((error: unknown) => {
        const reason = error instanceof Error ? error.message : String(error);
        if (!wait || !mayPass(error))
          throw new Error(`Cannot connect to ${where}: ${reason}`, { cause: error });
        if (tries % 40 === 0) logger.warn(`waiting for ${where}: ${reason}`);
      });
      if (nats) return new Broker(nats, settings.replicas, settings.natsInbox, logger);
      await pause(250);
    }
  }

  /** What the server last said of itself. The client forgets that while it reconnects. */
  get server(): ServerInfo | undefined {
    return (this.lastServer = this.nats.info ?? this.lastServer);
  }

  /** Throws if this server cannot keep a task's writes in one order across `replicas` copies. */
  checkReplicas(replicas: number): void {
    const version = this.server?.version ?? '';
    if (replicas === 1 || version.localeCompare(OLDEST_FOR_REPLICAS, 'en', { numeric: true }) >= 0) return;
    throw new Error(
      `${replicas} replicas need nats-server ${OLDEST_FOR_REPLICAS} or later, and this is ${version}. ` +
        'Older clusters let several writers win one conditional append, so a replaced worker could still write.',
    );
  }

  /** Calls `listener` when the connection drops or returns. The result stops that. */
  onChange(listener: (connected: boolean) => void): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }

  request(
    subject: string,
    data: string | Uint8Array,
    sent?: Headers,
    timeout = REQUEST_TIMEOUT_MS,
  ): Promise<Msg> {
    return new Promise((resolve, reject) =>
      this.inRound(() => {
        try {
          if (!this.connected) throw new BrokerUnavailableError('NATS is not connected.');
          this.requests.send({ subject, resolve, reject }, data, sent && encodeHeaders(sent), timeout);
        } catch (error) {
          reject(error as Error);
        }
      }),
    );
  }

  /** Calls the client library's JetStream manager, and gives its failures as this lib's errors. */
  async manage<Result>(call: (manager: JetStreamManager) => Promise<Result>): Promise<Result> {
    await this.together();
    if (!this.connected) throw new BrokerUnavailableError('NATS is not connected.');
    try {
      return await call(await this.nats.jetstreamManager({ checkAPI: false, timeout: REQUEST_TIMEOUT_MS }));
    } catch (error) {
      if (!(error instanceof NatsError) || error.isPermissionError()) throw error;
      if (error.api_error) throw errorOf({ err_code: 0, ...error.api_error });
      throw new BrokerUnavailableError(`JetStream did not answer: ${error.message}.`);
    }
  }

  /**
   * Calls the JetStream API, as in `api('STREAM.INFO.name')`, for what every task needs. `Requests` gives the measured
   * reason not to use `manage` there. It also fails as soon as the connection drops, where the manager waits.
   */
  async api<Reply>(path: string, body?: object): Promise<Reply> {
    return replyOf<Reply>(await this.request(`$JS.API.${path}`, body ? JSON.stringify(body) : ''));
  }

  /** Stores a message in whichever stream holds `subject`, and gives its sequence. */
  store(subject: string, data: string | Uint8Array, sent?: Headers): Promise<number> {
    return this.request(subject, data, sent).then((reply) => replyOf<{ seq: number }>(reply).seq);
  }

  /** At most once: nothing is sent while the connection is down. */
  publish(subject: string, data: string | Uint8Array, sent?: Headers, reply?: string): void {
    this.soon(
      () =>
        this.connected && this.nats.publish(subject, data, { reply, headers: sent && encodeHeaders(sent) }),
    );
  }

  /** It takes effect before any later request. One of a `queue` gets each message. The result unsubscribes. */
  subscribe(subject: string, onMessage: (message: Received) => void, queue?: string): () => void {
    let subscription: Subscription | undefined;
    const callback = (error: unknown, message: Msg) => {
      if (error) return;
      const { subject: from, data, reply } = message;
      const respond = (answer: string | Uint8Array) => message.respond(answer);
      onMessage({ subject: from, data, headers: headersOf(message), reply, respond });
    };
    this.soon(() => (subscription = this.nats.subscribe(subject, { callback, queue })));
    return () => this.soon(() => subscription?.unsubscribe());
  }

  /** Whether the server itself answers, which a connection to a frozen one does not show. */
  async answers(withinMs: number): Promise<boolean> {
    if (!this.connected) return false;
    const pong = this.nats.flush().then(
      () => true,
      () => false,
    );
    const done = new AbortController();
    return Promise.race([pong, pause(withinMs, done.signal).then(() => false)]).finally(() => done.abort());
  }

  async close(): Promise<void> {
    await this.together();
    await this.answers(1000);
    this.changed(false);
    await this.nats.close();
  }

  /**
   * Calls `send` once this round of the event loop has handled all its sockets. What they gave rise to then leaves in
   * one write, in order, where the client library alone would make a system call for each.
   */
  private inRound(send: () => unknown): void {
    if (this.round) return void this.round.push(send);
    const round = (this.round = [send]);
    setImmediate(() => {
      this.round = undefined;
      for (const next of round) {
        try {
          next();
        } catch (err) {
          this.logger.error({ err }, 'could not send to NATS');
        }
      }
    });
  }

  private together(): Promise<void> {
    return new Promise((resolve) => this.inRound(resolve));
  }

  private soon(send: () => unknown): void {
    this.inRound(() => this.nats.isClosed() || send());
  }

  private async followStatus(): Promise<void> {
    for await (const { type, data, permissionContext } of this.nats.status()) {
      if (type === Events.Disconnect) {
        this.logger.warn('NATS disconnected');
        this.changed(false);
      } else if (type === Events.Reconnect) {
        this.logger.info('NATS reconnected');
        this.changed(true);
      } else if (type === Events.Error) {
        if (permissionContext?.operation === 'publish') this.requests.refuse(permissionContext.subject);
        if (MAY_BE_REFUSED.test(permissionContext?.subject ?? '')) continue;
        this.logger.error({ cause: data, ...permissionContext }, 'NATS refused a request');
      }
    }
  }

  private changed(connected: boolean): void {
    this.connected = connected;
    if (connected) this.reconnectedAt = performance.now();
    else this.requests.failAll(new BrokerUnavailableError('The connection to NATS dropped.'));
    // A copy, so that a listener added by another is not called for this change.
    for (const listener of Array.from(this.listeners)) listener(connected);
  }
}

/** Whether waiting could cure a failure to connect. */
function mayPass(error: unknown): boolean {
  const code = (error as { code?: unknown }).code;
  const passing: unknown[] = [
    ErrorCode.ConnectionRefused,
    ErrorCode.Timeout,
    ErrorCode.ConnectionTimeout,
    ErrorCode.Disconnect,
  ];
  return (
    passing.includes(code) ||
    /^E(CONN|HOST|NET|NOTFOUND|AI_AGAIN|PIPE|TIMEDOUT|NODATA|SERVFAIL)/.test(String(code))
  );
}

function replyOf<Reply>(message: Msg): Reply {
  const reply = JSON.parse(message.string()) as Reply & { error?: ApiError };
  if (reply.error) throw errorOf(reply.error);
  return reply;
}
