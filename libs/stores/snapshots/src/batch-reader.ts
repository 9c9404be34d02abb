import type { StreamCursor } from '#stores/jetstream';
import type { Entry, TaskLog } from '#stores/log';

const BATCH = { commits: 5000, bytes: 8 * 1024 * 1024 };
/** A message this small is no whole commit, but points to one of at least this size. */
const POINTER = { storedBytes: 100, standsFor: BATCH.bytes / 4 };
/** Commits often arrive a few at once, which is no sign of a backlog. */
const BURST_COMMITS = 200;

export interface ReadOptions {
  /** How long to wait for a first commit. */
  waitMs?: number;
  /** Lets more commits gather behind it. */
  linger?: () => Promise<void>;
  signal?: AbortSignal;
}

/** Cuts an agent's log into batches of bounded size. */
export class BatchReader {
  private readonly cursor: StreamCursor;
  private ahead: Entry[] = [];

  constructor(
    private readonly log: TaskLog,
    after: number,
  ) {
    this.cursor = log.cursor({ after });
  }

  /** Commits beyond the last batch, as far as is known. */
  get pending(): number {
    return this.ahead.length + this.cursor.pending;
  }

  async next({ waitMs, linger, signal }: ReadOptions = {}): Promise<Entry[]> {
    const backlog = this.pending > 0;
    if (this.ahead.length === 0) await this.readPage({ waitMs, signal });
    if (this.ahead.length === 0) return [];
    if (!backlog && linger && this.cursor.pending < BURST_COMMITS) {
      await linger();
      await this.readPage();
    }
    while (this.cursor.pending > 0 && this.fitting() === this.ahead.length) await this.readPage();
    return this.ahead.splice(0, this.fitting());
  }

  close(): void {
    this.cursor.close();
  }

  private async readPage(options?: ReadOptions): Promise<void> {
    for (const message of await this.cursor.next(options)) this.ahead.push(this.log.entryOf(message));
  }

  private fitting(): number {
    let bytes = 0;
    for (const [index, { storedBytes }] of this.ahead.entries()) {
      if (index === BATCH.commits || bytes >= BATCH.bytes) return index;
      bytes += storedBytes < POINTER.storedBytes ? POINTER.standsFor : storedBytes;
    }
    return this.ahead.length;
  }
}
