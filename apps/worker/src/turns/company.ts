import { setImmediate as nextTurn } from 'node:timers/promises';
import { isPublic, type TaskEvent } from '#rules/task';

/** A run hands out one outcome in each turn of the event loop, and notices in the next that it must wait. */
const RECORD_TURNS = 4;
/** The longest that a chunk waits: half of the 50 ms in which it should reach its client. At 50 a second, tokens travel in pairs. */
const CHUNK_WAIT_MS = 25;
/** Beside this much text, a commit's own cost is small. */
const ENOUGH_CHARS = 4096;
const CROWD = { runs: 32, withinMs: 100 };

/** Tells whether many of an agent's runs on this worker are streaming at once. */
export class Crowd {
  private streaming = new Set<object>();
  private since = 0;
  private was = false;

  join(run: object, now: number): boolean {
    if (now - this.since > CROWD.withinMs) {
      this.was = this.streaming.size >= CROWD.runs && now - this.since < 2 * CROWD.withinMs;
      [this.streaming, this.since] = [new Set(), now];
    }
    this.streaming.add(run);
    return this.was;
  }
}

/** Decides how long the events that a run has written wait for more, with which to share their commit. */
export class Company {
  /** Whether a client or the run itself is waiting for them. */
  private due = false;
  private chunkAt = -Infinity;
  /** Between chunks. Smoothed, since one late chunk makes the next seem quick. */
  private gapMs = 2 * CHUNK_WAIT_MS;
  private firstChunkAt?: number;
  private release?: () => void;

  constructor(private readonly crowd: Crowd) {}

  /** `chars` is the size of all that waits. */
  note(events: TaskEvent[], chars: number): void {
    const [first] = events;
    if (events.length > 1 || first?.type !== 'artifact' || first.lastChunk) {
      if (this.firstChunkAt !== undefined || events.some(isPublic)) this.hurry();
      return;
    }
    const now = performance.now();
    this.gapMs += (Math.min(now - this.chunkAt, 4 * CHUNK_WAIT_MS) - this.gapMs) / 8;
    const nextAt = now + this.gapMs;
    this.chunkAt = now;
    this.firstChunkAt ??= now;
    // A chunk waits only if the next, at this pace, will come in time.
    if (!this.crowd.join(this, now) || chars > ENOUGH_CHARS || nextAt > this.firstChunkAt + CHUNK_WAIT_MS)
      this.hurry();
  }

  hurry(): void {
    this.due = true;
    this.release?.();
  }

  /** Resolves when the next commit should be made, from all that has been written by then. */
  async gathered(): Promise<void> {
    const waitMs = (this.firstChunkAt ?? -Infinity) + CHUNK_WAIT_MS - performance.now();
    if (!this.due && waitMs > 0) {
      let timer: NodeJS.Timeout | undefined;
      await new Promise<void>((resolve) => (timer = setTimeout((this.release = resolve), Math.ceil(waitMs))));
      clearTimeout(timer);
    }
    // All that the agent emits before it next waits for anything goes into one commit.
    let turns = 0;
    do await nextTurn();
    while (!this.due && this.firstChunkAt === undefined && (turns += 1) < RECORD_TURNS);
    this.due = false;
    this.firstChunkAt = this.release = undefined;
  }
}
