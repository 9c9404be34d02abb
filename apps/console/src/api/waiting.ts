import { isRetryable } from './edge.js';

function waitFor(signal: AbortSignal, start: (done: () => void, ended: AbortSignal) => void): Promise<void> {
  const ended = new AbortController();
  return new Promise<void>((resolve) => {
    if (signal.aborted) resolve();
    signal.addEventListener('abort', () => resolve(), { signal: ended.signal });
    start(resolve, ended.signal);
  }).then(() => {
    ended.abort();
    signal.throwIfAborted();
  });
}

export const pause = (ms: number, signal: AbortSignal) => waitFor(signal, (done) => setTimeout(done, ms));

/** Resolves once the tab is in view, or after `atMostMs`. */
export function inView(signal: AbortSignal, atMostMs?: number): Promise<void> {
  return waitFor(signal, (done, ended) => {
    if (!document.hidden) return done();
    document.addEventListener('visibilitychange', done, { signal: ended });
    if (atMostMs) setTimeout(done, atMostMs);
  });
}

/** Repeats `call` for as long as its failure may pass, and reports each one. */
export async function persist<Result>(
  call: () => Promise<Result>,
  onFailure: (error: Error) => void,
  signal: AbortSignal,
): Promise<Result> {
  for (let delayMs = 250; ; delayMs = Math.min(delayMs * 2, 3000)) {
    try {
      return await call();
    } catch (error) {
      if (!isRetryable(error)) throw error;
      onFailure(error as Error);
      await pause(delayMs * (0.5 + Math.random()), signal);
    }
  }
}
