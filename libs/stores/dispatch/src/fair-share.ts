import { isTaskId } from '#rules/task';
import type { Entry, Need } from '#stores/log';

/** A task that no worker has claimed in this time is behind a backlog. */
const BACKLOG_MS = 40;
/** The fewest of one owner's tasks that are kept ahead of the queue. */
const LEAST_AHEAD = 2;
/** Starts go to three lanes in turn, so workers have come to an entry within so many for each that is before it. */
const STARTS_PER_ENTRY = 4;

interface Waiting {
  taskId: string;
  owner: string;
  need: Need;
  since: number;
  /** Counts up in order of arrival. */
  place: number;
  ahead: boolean;
  /** Set once it is among its owner's next few: the count of starts by which a worker has looked at it. */
  seenBy?: number;
}

/**
 * Lets owners share an agent's workers. The queue stays first come, first served, which costs nothing while it is short
 * or one owner's. In a backlog, each owner's next few tasks are queued a second time if they wait behind another's, in a
 * lane that workers serve in turn with it. It only watches the log, so if it stops the queue still serves everyone.
 */
export class FairShare {
  private readonly waiting = new Map<string, Waiting>();
  /** By owner, oldest first. */
  private readonly lines = new Map<string, Set<Waiting>>();
  private arrived = 0;
  private started = 0;

  constructor(private readonly putAhead: (taskId: string, need: Need) => void) {}

  /** Give it every entry in order, and call it with none when the log is quiet. */
  note(entries: Pick<Entry, 'taskId' | 'need' | 'unclaimedOwner'>[], now: number, current = true): void {
    let started = 0;
    for (const { taskId, need, unclaimedOwner: owner } of entries) {
      if (this.forget(taskId)) started += 1;
      if (!owner || !need || !isTaskId(taskId)) continue;
      const task = { taskId, owner, need, since: now, place: (this.arrived += 1), ahead: false };
      this.waiting.set(taskId, task);
      this.lines.set(owner, (this.lines.get(owner) ?? new Set<Waiting>()).add(task));
    }
    this.started += started;
    const [oldest] = this.waiting.values();
    if (!current || !oldest || now - oldest.since < BACKLOG_MS) return;
    // Enough to last until the next look, if slots go on coming free as they just have.
    const share = Math.max(LEAST_AHEAD, Math.ceil(started / this.lines.size));
    const seenBy = this.started + STARTS_PER_ENTRY * share * this.lines.size;
    // Places alone say whom the queue serves. Starts cannot: the log does not tell which lane led to one.
    const frontEnds = this.firstPlaceBesides(oldest.owner);
    for (const line of this.lines.values()) {
      let left = share;
      for (const task of line) {
        if (left === 0) break;
        // A limit holds it back, which the log does not show. Its line will call it, so it needs no place here.
        if (this.started > (task.seenBy ??= seenBy)) {
          this.forget(task.taskId);
          continue;
        }
        left -= 1;
        if (task.ahead || task.place < frontEnds) continue;
        task.ahead = true;
        this.putAhead(task.taskId, task.need);
      }
    }
  }

  private firstPlaceBesides(owner: string): number {
    let place = Infinity;
    for (const [first] of this.lines.values())
      if (first && first.owner !== owner) place = Math.min(place, first.place);
    return place;
  }

  private forget(taskId: string): boolean {
    const task = this.waiting.get(taskId);
    if (!task) return false;
    this.waiting.delete(taskId);
    const line = this.lines.get(task.owner);
    line?.delete(task);
    if (line?.size === 0) this.lines.delete(task.owner);
    return true;
  }
}
