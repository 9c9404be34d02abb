import { Wakeup, within } from '#support/platform';

/** Long enough for a short task's commits to share a batch, so that its row is written once. */
const LINGER_MS = 50;
/**
 * Under load, waiting longer puts several chunks of each running task in one row. These are for a whole agent: eight
 * partitions that each kept this pace took 2.5 times the processor time to project.
 */
const BUSY = { commits: 20, lingerMs: 150, longestMs: 700 };

/** How long one partition's commits gather before they form a batch. */
export class Pace {
  private lingerMs = LINGER_MS;
  private hurried = false;
  private readonly hurrying = new Wakeup();

  /** Learns from the size of the last batch. */
  note(commits: number, partitions: number): void {
    const busy = commits * partitions >= BUSY.commits;
    this.lingerMs = busy ? Math.min(BUSY.lingerMs * partitions, BUSY.longestMs) : LINGER_MS;
  }

  /** Has the next batch made as soon as on a quiet log, and no sooner, so that a flood of readers costs little. */
  hurry(): void {
    this.hurried = true;
    this.hurrying.notify();
  }

  async linger(): Promise<void> {
    await new Promise((resolve) => setTimeout(resolve, LINGER_MS));
    if (!this.hurried && this.lingerMs > LINGER_MS)
      await within(this.lingerMs - LINGER_MS, this.hurrying.wait());
    // A wait that timed out would otherwise be kept until the next reader, who may never come.
    this.hurrying.notify();
    this.hurried = false;
  }
}
