import { State } from '#rules/protocol';
import type { Commit } from '#rules/task';
import { within } from '#support/platform';

export interface Usage {
  bytes: number;
  /** Absent with no quota. */
  limit?: number;
}

const FRESH_MS = 1000;
const LOOK_MS = 500;
/** A stored message's subject, headers and framing. */
const OVERHEAD_BYTES = 300;
/** Others write too, so a process uses only this much of what was free before it looks again. */
const BETWEEN_LOOKS = 1 / 8;

/** How much of its quota a log may have used, for this commit to be added. A flood of cancels must not block erasing. */
function shareFor({ actor, events }: Commit): number {
  if (events[0]?.type === 'arrived') return 0.9;
  if (actor.role === 'operator' || actor.role === 'system') return 1;
  const cancels = events.some((event) => event.type === 'status' && event.state === State.canceled);
  return cancels ? 0.97 : 0.9;
}

/**
 * Keeps the end of a log's quota for the writes that stop tasks or free space. The server has one limit for all, and
 * raising it for a moment is no way out: putting it back deletes the oldest commits if someone has used the room.
 */
export class Room {
  private usage?: Usage;
  private lookedAt = -Infinity;
  private looking?: Promise<void>;
  /** By this process, since it looked. */
  private taken = 0;

  constructor(private readonly measure: () => Promise<Usage>) {}

  /** Whether the commit may be appended. A log with no quota waits for nothing after its first commit. */
  take(commit: Commit, storedBytes: number): boolean | Promise<boolean> {
    const share = shareFor(commit);
    if (share === 1) return true;
    const bytes = storedBytes + OVERHEAD_BYTES;
    const stale = performance.now() - this.lookedAt > FRESH_MS;
    if (stale || this.taken + bytes > this.free(share) * BETWEEN_LOOKS) {
      this.looking ??= this.look();
      if (!this.usage || this.usage.limit) return this.looking.then(() => this.takeKnown(bytes, share));
    }
    return this.takeKnown(bytes, share);
  }

  private takeKnown(bytes: number, share: number): boolean {
    if (this.taken + bytes > this.free(share)) return false;
    this.taken += bytes;
    return true;
  }

  private free(share: number): number {
    return (this.usage?.limit ?? Infinity) * share - (this.usage?.bytes ?? 0);
  }

  /** If the broker cannot say, what was last known stands. */
  private async look(): Promise<void> {
    const usage = await within(LOOK_MS, this.measure()).catch(() => undefined);
    this.usage = usage ?? this.usage ?? { bytes: 0 };
    if (usage) this.taken = 0;
    this.lookedAt = performance.now();
    this.looking = undefined;
  }
}
