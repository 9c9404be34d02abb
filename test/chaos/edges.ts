import { StringDecoder } from 'node:string_decoder';
import { setTimeout as sleep } from 'node:timers/promises';
import { createParser } from 'eventsource-parser';
import { Agent, request } from 'undici';
import type { Wire } from '../support/sse.js';
import type { Dice } from './dice.js';
import type { Job } from './jobs.js';
import type { Sighting } from './record.js';

/** Several of the edges' keep-alive intervals. */
export const SILENCE_MS = 4000;
const dispatcher = new Agent({ headersTimeout: SILENCE_MS, bodyTimeout: SILENCE_MS });

type Method = 'SendMessage' | 'SendStreamingMessage' | 'SubscribeToTask' | 'GetTask' | 'CancelTask';

export interface Exchange {
  method: Method;
  params: Wire;
  idempotencyKey?: string;
  resumes?: boolean;
  cursor?: number;
  /** Drops the connection after this many frames. */
  limit?: number;
  /** Drops it after such a frame. */
  until?: (response: Wire) => boolean;
  /** The refusal that this request may rightly meet, if its task has ended. */
  mayMeet?: 'UNSUPPORTED_OPERATION' | 'TASK_NOT_CANCELABLE';
  onFrame?: (response: Wire) => void;
}

export interface Tally {
  requests: number;
  /** Those that broke, timed out or got a retryable error. */
  broken: number;
}

class Refusal extends Error {
  readonly reason: string | undefined;

  constructor(error: Wire) {
    super(JSON.stringify(error));
    this.reason = (error?.data ?? error?.details)?.[0]?.reason;
  }
}

/** One job's requests, each to an edge drawn by chance. It knows A2A's wire, and nothing of Tidemark's client. */
export class Edges {
  constructor(
    readonly urls: string[],
    private readonly job: Pick<Job, 'agent' | 'binding'>,
    readonly dice: Dice,
    private readonly tally: Tally,
    readonly signal: AbortSignal,
  ) {}

  /** Tries until one frame at least has come. Gives undefined for the refusal that `mayMeet` names. */
  async persist(exchange: Exchange): Promise<Sighting | undefined> {
    for (;;) {
      const sighting: Sighting = { cursor: exchange.cursor, frames: [] };
      this.tally.requests += 1;
      try {
        await this.attempt(exchange, sighting);
      } catch (error) {
        // What was seen counts, even when the run's time is up.
        if (this.signal.aborted && sighting.frames.length > 0) return sighting;
        this.signal.throwIfAborted();
        if (error instanceof Refusal && exchange.mayMeet && error.reason === exchange.mayMeet)
          return undefined;
        const retryable = error instanceof Refusal ? error.reason === 'UNAVAILABLE' : isNetworkError(error);
        if (!retryable) throw new Error(`${exchange.method} met ${String(error)}`, { cause: error });
        this.tally.broken += 1;
      }
      if (sighting.frames.length > 0) return sighting;
      await sleep(this.dice.between(50, 500), undefined, { signal: this.signal });
    }
  }

  private async attempt(exchange: Exchange, { frames }: Sighting): Promise<void> {
    const { method, resumes, cursor, limit = Infinity } = exchange;
    const rpc = this.job.binding === 'JSONRPC';
    const { path, body: sent } = rpc ? rpcRequest(exchange) : restRequest(exchange);
    const { body, headers, statusCode } = await request(
      `${this.dice.pick(this.urls)}/agents/${this.job.agent}${path}`,
      {
        method: sent ? 'POST' : 'GET',
        headers: {
          'content-type': 'application/json',
          'a2a-version': '1.0',
          'a2a-extensions': resumes ? 'urn:tidemark:ext:resume:v1' : undefined,
          'idempotency-key': exchange.idempotencyKey,
          'last-event-id': cursor?.toString(),
        },
        body: sent && JSON.stringify(sent),
        dispatcher,
        signal: this.signal,
      },
    );
    let reading = true;
    const take = (answer: Wire, id?: string) => {
      if (!reading) return;
      if (answer.error || statusCode !== 200) throw new Refusal(answer.error ?? answer);
      const result = rpc ? answer.result : answer;
      const response = method === 'GetTask' || method === 'CancelTask' ? { task: result } : result;
      frames.push({ id: id === undefined ? id : Number(id), response });
      exchange.onFrame?.(response);
      reading = frames.length < limit && !exchange.until?.(response);
    };
    if (!String(headers['content-type']).startsWith('text/event-stream')) return take(await body.json());

    const parser = createParser({ onEvent: ({ data, id }) => take(JSON.parse(data), id) });
    const decoder = new StringDecoder();
    for await (const bytes of body) {
      parser.feed(decoder.write(bytes));
      if (!reading) return;
    }
  }
}

const isNetworkError = (error: Wire) => /^(ECONN|EPIPE|UND_ERR_(SOCKET|\w+_TIMEOUT))/.test(error.code);

function rpcRequest({ method, params }: Exchange) {
  return { path: '', body: { jsonrpc: '2.0', id: 1, method, params } };
}

function restRequest({ method, params }: Exchange): { path: string; body?: object } {
  return {
    SendMessage: { path: '/message:send', body: params },
    SendStreamingMessage: { path: '/message:stream', body: params },
    SubscribeToTask: { path: `/tasks/${params.id}:subscribe`, body: {} },
    GetTask: { path: `/tasks/${params.id}` },
    CancelTask: { path: `/tasks/${params.id}:cancel`, body: {} },
  }[method];
}
