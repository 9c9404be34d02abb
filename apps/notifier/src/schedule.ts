const FIRST_RETRY_MS = 500;
const LONGEST_RETRY_MS = 10 * 60_000;

const clamp = (value: number, min: number, max: number) => Math.min(Math.max(value, min), max);

/** Doubles with each attempt. `jitter`, from 0 to 1, keeps the retries of many tasks from arriving together. */
export function retryDelay(attempts: number, jitter: number, askedMs = 0): number {
  const backoff = Math.min(FIRST_RETRY_MS * 2 ** (attempts - 1), LONGEST_RETRY_MS) * (1 - jitter / 4);
  return clamp(askedMs, backoff, LONGEST_RETRY_MS);
}

/**
 * When to look at a quiet task again. A live event cuts the wait short, so it matters only if that event is lost or
 * the notifier that listened for it has died. Tasks that wait for days then cost next to nothing.
 */
export function recheckDelay(quietMs: number): number {
  return clamp(quietMs / 10, 5000, 5 * 60_000);
}

/** When to look again for a config that is queued but not stored. Undefined once it can no longer be on its way. */
export function absenceDelay(deliveries: number): number | undefined {
  return deliveries > 10 ? undefined : 10 * 2 ** deliveries;
}
