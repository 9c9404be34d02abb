import { setTimeout as sleep } from 'node:timers/promises';

/** A rate limiter, here so that the test runner has something to test. */
export class TokenBucket {
  private tokens: number;
  private filledAt = performance.now();

  constructor(
    private readonly size: number,
    private readonly perSecond: number,
  ) {
    this.tokens = size;
  }

  tryTake(count = 1): boolean {
    if (count > this.size) throw new RangeError(`A bucket of ${this.size} never holds ${count}.`);
    const now = performance.now();
    this.tokens = Math.min(this.size, this.tokens + ((now - this.filledAt) / 1000) * this.perSecond);
    this.filledAt = now;
    if (this.tokens < count) return false;
    this.tokens -= count;
    return true;
  }

  async take(count = 1, signal?: AbortSignal): Promise<void> {
    while (!this.tryTake(count))
      await sleep(((count - this.tokens) / this.perSecond) * 1000, null, { signal });
  }
}
