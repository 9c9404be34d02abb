import type { ServerResponse } from 'node:http';
import type { ProtocolError } from '#protocol';

export function sendJson(
  response: ServerResponse,
  status: number,
  body: unknown,
  type = 'application/json',
): void {
  const text = JSON.stringify(body);
  response.writeHead(status, {
    'Content-Type': type,
    'Content-Length': Buffer.byteLength(text),
    'X-Content-Type-Options': 'nosniff',
  });
  response.end(text);
}

/** Sets the headers that go with an error on any binding. */
export function prepareForError(response: ServerResponse, { extra }: ProtocolError): void {
  if (extra.retryAfterSeconds) response.setHeader('Retry-After', extra.retryAfterSeconds);
}

/** `google.rpc.Status`, as specification section 11.6 has it. */
export function statusOf({ httpStatus: code, grpcStatus: status, message, details }: ProtocolError) {
  return { error: { code, status, message, details } };
}
