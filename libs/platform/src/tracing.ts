/**
 * Runs `work` in a span under the W3C `traceparent`. `work` gets the traceparent to pass on: its own span's when
 * tracing is on, else the one that came in.
 */
export function inSpan<Result>(
  _name: string,
  traceparent: string | undefined,
  _attributes: Record<string, string | number>,
  work: (traceparent: string | undefined) => Promise<Result>,
): Promise<Result> {
  return work(traceparent);
}
