import { edgeFetch } from '../api/edge.js';
import { inView } from '../api/waiting.js';

const HOLD_MS = 3000;
const REST_MS = 12_000;

const [navigation] = performance.getEntriesByType('navigation') as PerformanceNavigationTiming[];
const multiplexed = /^h[23]/.test(navigation?.nextHopProtocol ?? '');

/**
 * `fetch` for a task's stream. It cuts the connection in two cases, and the client then resumes as after any break:
 *
 * - The browser goes offline. The socket would otherwise look alive until the client's watchdog fires.
 * - The tab is hidden. A browser has six HTTP/1.1 connections to an origin, so six open tasks would stall every other
 *   tab. A hidden one connects only now and then, to catch up.
 */
export async function streamFetch(input: RequestInfo | URL, init: RequestInit = {}): Promise<Response> {
  const signal = init.signal!;
  const cutter = new AbortController();
  const cut = () => cutter.abort();
  addEventListener('offline', cut, { signal });
  if (!multiplexed) {
    await inView(signal, REST_MS);
    const cutIfHidden = () => document.hidden && setTimeout(() => document.hidden && cut(), HOLD_MS);
    document.addEventListener('visibilitychange', cutIfHidden, { signal });
    cutIfHidden();
  }
  return edgeFetch(input, { ...init, signal: AbortSignal.any([signal, cutter.signal]) });
}
