import { Inject, Injectable } from '@nestjs/common';
import type { Request, Response } from 'express';
import { ProtocolError, RESUME_EXTENSION } from '#protocol';
import { ANONYMOUS } from '#task';
import { Agents } from '../tasks/agents.js';
import type { Call } from '../tasks/call.js';

const CLIENT_LEFT = new ProtocolError('UNAVAILABLE', 'The client closed the connection.');

/** Turns an HTTP request under `/agents/:agent` into a Call. */
@Injectable()
export class HttpCalls {
  constructor(@Inject(Agents) private readonly agents: Agents) {}

  async open(request: Request, response: Response): Promise<Call> {
    const agent = await this.agents.get(String(request.params.agent));
    const known = agent.registration.card.capabilities?.extensions ?? [];
    const asked = serviceParameter(request, 'A2A-Extensions')?.split(',') ?? [];
    const extensions = [...new Set(asked.map((uri) => uri.trim()))].filter(
      (uri) => uri === RESUME_EXTENSION || known.some((extension) => extension.uri === uri),
    );
    if (extensions.length > 0) response.setHeader('A2A-Extensions', extensions.join(', '));

    const ending = new AbortController();
    if (response.destroyed) ending.abort(CLIENT_LEFT);
    else response.once('close', () => response.writableFinished || ending.abort(CLIENT_LEFT));
    const traceparent = request.get('traceparent');
    return {
      agent,
      caller: { subject: ANONYMOUS },
      extensions,
      idempotencyKey: request.get('Idempotency-Key')?.replace(/^"(.*)"$/, '$1') || undefined,
      // The header wins: EventSource reconnects to the same URL and adds it.
      lastEventId: request.get('Last-Event-ID') || queryParameter(request, 'lastEventId'),
      traceparent:
        traceparent && /^[\da-f]{2}-[\da-f]{32}-[\da-f]{16}-[\da-f]{2}$/.test(traceparent)
          ? traceparent
          : undefined,
      signal: ending.signal,
    };
  }
}

/** EventSource cannot send headers, so these may come in the query too. */
function serviceParameter(request: Request, name: string): string | undefined {
  return request.get(name) || queryParameter(request, name);
}

function queryParameter(request: Request, name: string): string | undefined {
  if (!request.url.includes('?')) return undefined;
  const found = Object.entries(request.query).find(([key]) => key.toLowerCase() === name.toLowerCase());
  return (
    [found?.[1]]
      .flat()
      .filter((value) => typeof value === 'string')
      .join(',') || undefined
  );
}

export function checkVersion(request: Request): void {
  const version = serviceParameter(request, 'A2A-Version');
  if (version !== undefined && /^1(\.0(\.\d+)?)?$/.test(version)) return;
  const problem =
    version === undefined
      ? 'A request without a version is taken as A2A 0.3.'
      : 'This version of A2A is not supported.';
  throw new ProtocolError(
    'VERSION_NOT_SUPPORTED',
    `${problem} For this request, send the header "A2A-Version: 1.0".`,
  );
}
