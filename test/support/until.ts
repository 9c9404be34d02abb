import { setTimeout as sleep } from 'node:timers/promises';

type Truthy<Value> = Exclude<Value, false | 0 | '' | null | undefined>;

/** Polls until `condition` gives a truthy value, and returns that. A throw counts as "not yet". */
export async function until<Value>(
  condition: () => Value | Promise<Value>,
  deadlineMs = 15_000,
  what = String(condition),
): Promise<Truthy<Value>> {
  const timedOut = new Error(`waited ${deadlineMs} ms for ${what}`);
  const deadline = AbortSignal.timeout(deadlineMs);
  // Raced against each poll, so that a condition that hangs also meets the deadline.
  const expiry = new Promise<undefined>((resolve) =>
    deadline.addEventListener('abort', () => resolve(undefined)),
  );
  for (let pauseMs = 5; !deadline.aborted; pauseMs = Math.min(pauseMs * 2, 100)) {
    try {
      const value = await Promise.race([condition(), expiry]);
      if (value) return value as Truthy<Value>;
    } catch (error) {
      timedOut.cause = error;
    }
    await sleep(pauseMs);
  }
  throw timedOut;
}
