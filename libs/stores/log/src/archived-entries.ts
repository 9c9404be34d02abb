import type { Commit, Position } from '#rules/task';
import { BrokerUnavailableError, textOf } from '#stores/jetstream';
import {
  ArchiveUnavailableError,
  comesAfter,
  type ArchivedTask,
  type LogArchive,
  type WholeTask,
} from './archive.js';
import { Entry, hashOf } from './entry.js';

type Place = Pick<Position, 'n' | 'seq'>;

const NOTHING = new Uint8Array();
const NO_BLOBS = { get: () => Promise.resolve(NOTHING) };

/** An archived commit, as the log would have given it. */
class ArchivedEntry extends Entry {
  constructor(
    protected readonly place: ArchivedTask,
    private readonly index: number,
    private readonly data: Uint8Array,
  ) {
    super({ subject: place.task, seq: place.seqs[index] ?? 0, data, headers: undefined }, NO_BLOBS);
  }

  override get archived(): boolean {
    return true;
  }

  override get n(): number {
    return this.place.n - this.place.seqs.length + this.index + 1;
  }

  override get afterSeq(): number {
    return this.place.seqs[this.index - 1] ?? 0;
  }

  override get generation(): number {
    return (JSON.parse(textOf(this.data)) as Commit).generation;
  }

  /** Nothing else starts a task with a number above 1. */
  override get isRollup(): boolean {
    return this.index === 0 && this.n > 1;
  }
}

/** A task's last commit. The object store is asked only for its content. */
export class ArchivedHead extends ArchivedEntry {
  constructor(
    private readonly archive: LogArchive,
    place: ArchivedTask,
  ) {
    super(place, place.seqs.length - 1, NOTHING);
  }

  override get hash(): string {
    return this.place.hash;
  }

  override get generation(): number {
    return this.place.generation;
  }

  override async bytes(): Promise<Uint8Array> {
    const data = await archivedCommit(this.archive, this.taskId, this.hash);
    if (!data) throw new ArchiveUnavailableError(`Task ${this.taskId} changed while it was being read.`);
    return data;
  }

  override async load() {
    return new ArchivedEntry(this.place, this.place.seqs.length - 1, await this.bytes()).load();
  }
}

export async function archivedCommit(archive: LogArchive, taskId: string, hash: string) {
  return (await archive.read(taskId))?.commits.findLast((data) => hashOf(data) === hash);
}

export function entriesOf(whole: WholeTask | undefined): Entry[] {
  return whole?.commits.map((data, index) => new ArchivedEntry(whole.place, index, data)) ?? [];
}

/** A task's commits after `after`: from the log for as long as it has the next one, and otherwise from the archive. */
export async function* withArchived(
  archive: LogArchive,
  head: Entry,
  after: Place | undefined,
  inLog: (after: Place | undefined) => AsyncIterable<Entry, void>,
): AsyncGenerator<Entry, void> {
  let last = after;
  if (head.archived && head.n <= (after?.n ?? 0)) return;
  if (!head.archived) {
    try {
      let whole = true;
      for await (const entry of inLog(after)) {
        if (!(whole = comesAfter(entry, last?.n))) break;
        yield (last = entry);
      }
      if (whole && (last?.n ?? 0) >= head.n) return;
    } catch (error) {
      // A task that leaves the log as it is read seems to end before its head.
      if (!(error instanceof BrokerUnavailableError) || !(await archive.find(head.taskId))) throw error;
    }
  }
  const archived = entriesOf(await archive.read(head.taskId));
  if (archived.length === 0 && !head.archived) return yield* inLog(last);
  for (const entry of archived) if (entry.n > (last?.n ?? 0)) yield (last = entry);
  const reached = last?.n ?? 0;
  if (head.n <= reached) return;
  // The archive's sequences may be those of a log that has since been replaced.
  for await (const entry of inLog(undefined)) if (entry.n > reached) yield entry;
}
