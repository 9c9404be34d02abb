import { isRollup, type Commit, type Concern, type Logged, type Position } from '#rules/task';
import {
  BrokerUnavailableError,
  EXPECTED,
  getMessage,
  isConflict,
  StreamFullError,
  StreamCursor,
  type Broker,
  type CursorOptions,
  type Headers,
  type Msg,
  type StoredMessage,
  type StreamInfo,
} from '#stores/jetstream';
import { pause } from '#support/platform';
import { ANSWER_HOLDS_MS, archiveOf, type LogArchive } from './archive.js';
import { archivedCommit, ArchivedHead, entriesOf, withArchived } from './archived-entries.js';
import { Blobs } from './blobs.js';
import { Entry, Header, type Need, type Pointer } from './entry.js';
import { keyOf, namesOf, type Names } from './names.js';
import { Room } from './room.js';

/** A commit ready to append. Keep it to try again: the same bytes cannot be stored twice. */
export interface Draft {
  commit: Commit;
  data: Uint8Array;
  hash: string;
  after: Position | undefined;
  /** The work that the task needs after this commit. */
  need: Need | undefined;
  /** Further headers, by which the queue tells owners and waiting tasks apart. */
  marks?: Headers;
  /** What it leaves the outbox to do. */
  concerns?: readonly Concern[];
  /** Set once a try has had no clear answer, so the commit may be in the log. */
  inDoubt?: boolean;
  pointer?: Pointer;
}

/** Where to go on reading a task. */
export type Place = Pick<Position, 'n' | 'seq'>;

const MAX_INLINE_BYTES = 512 * 1024;
/** A few gets cost less than making a consumer. */
const SHORT_TAIL = { commits: 12, bytes: 1024 * 1024 };

/** The count of partitions has changed, and the task is to start in another. Nothing was stored. */
export class MisplacedError extends BrokerUnavailableError {}

/** One partition of an agent's log: a stream with a subject for each task. Task ids must have passed `isTaskId`. */
export class TaskLog {
  /** Names the partition in NATS and in Postgres. */
  readonly key: string;
  readonly names: Names;
  readonly blobs: Blobs;
  private readonly room = new Room(() => this.state());

  constructor(
    readonly broker: Broker,
    readonly agent: string,
    readonly partition = 0,
    private readonly mayStart?: (taskId: string) => Promise<boolean>,
  ) {
    this.key = keyOf(agent, partition);
    this.names = namesOf(this.key);
    this.blobs = new Blobs(
      broker,
      this.names,
      (...commit) => this.archive && archivedCommit(this.archive, ...commit),
    );
  }

  /** Reads by task id cover it too, so their callers need not know where a task is. */
  get archive(): LogArchive | undefined {
    return archiveOf(this);
  }

  /** Gives the stored commit, or undefined if another writer got there first. */
  async append(draft: Draft): Promise<Logged | undefined> {
    const { commit, data, hash, after, need } = draft;
    const headers: Headers = {
      [EXPECTED]: `${after?.seq ?? 0}`,
      [Header.n]: `${commit.n}`,
      [Header.generation]: `${commit.generation}`,
      ...draft.marks,
    };
    if (after) headers[Header.after] = `${after.seq}`;
    if (need) headers[need.format === 1 ? Header.openTurn : Header.wake] = `${need.wake}`;
    if (need?.at) headers[Header.wakeAt] = `${need.at}`;
    if (isRollup(commit)) headers['Nats-Rollup'] = 'sub';
    const inlineBytes = Math.min(MAX_INLINE_BYTES, (this.broker.server?.max_payload ?? Infinity) / 2);
    const room = draft.inDoubt || this.room.take(commit, data.length > inlineBytes ? 0 : data.length);
    if (room !== true && !(await room)) {
      // As with the server's own limit, a write that has lost its race is told that first.
      if (((await this.head(commit.task))?.seq ?? 0) !== (after?.seq ?? 0)) return undefined;
      throw new StreamFullError(
        `${this.names.logStream} is full, but for the room kept to cancel and erase.`,
      );
    }
    if (data.length > inlineBytes) {
      draft.pointer ??= { blob: hash, pieces: await this.blobs.put(commit.task, hash, data, inlineBytes) };
    }
    const seq = await this.store(draft, draft.pointer ? JSON.stringify(draft.pointer) : data, headers);
    if (seq !== undefined) return { commit, n: commit.n, hash, seq, size: data.length };
    if (draft.pointer) await this.blobs.remove(commit.task, hash).catch(() => undefined);
    return undefined;
  }

  private async store(
    draft: Draft,
    body: string | Uint8Array,
    headers: Headers,
  ): Promise<number | undefined> {
    const { commit, after } = draft;
    let expectsNone = !after;
    for (let tries = 1; tries <= 20; tries += 1) {
      const archive = expectsNone ? this.archive : undefined;
      const askedAt = archive ? performance.now() : 0;
      const overtaken = archive && (await archive.find(commit.task))?.hash !== after?.hash;
      // Asked last of all, since the answer holds only for a moment.
      if (!after && this.mayStart && !(await this.mayStart(commit.task)))
        throw new MisplacedError(`Task ${commit.task} now belongs in another partition.`);
      if (archive && performance.now() - askedAt > ANSWER_HOLDS_MS) continue;
      try {
        if (!overtaken) return await this.broker.store(`${this.names.log}.${commit.task}`, body, headers);
      } catch (error) {
        if (!isConflict(error)) {
          draft.inDoubt = true;
          throw error;
        }
      }
      const head = await this.head(commit.task);
      if (head?.archived && head.hash === after?.hash) [expectsNone, headers[EXPECTED]] = [true, '0'];
      else if (head && head.seq > (after?.seq ?? 0))
        return draft.inDoubt ? this.find(draft, head) : undefined;
      else if (after && head?.seq !== after.seq) return undefined;
      // A cluster refused because of a write in flight, which has not landed and may never.
      await pause(5 * tries);
    }
    throw new BrokerUnavailableError(`Another write to task ${commit.task} is still in flight.`);
  }

  /** The draft's sequence, if an earlier try did store it. Others may have written after it since. */
  private async find({ commit, after, hash }: Draft, head: Entry): Promise<number | undefined> {
    for await (const entry of this.entries(commit.task, after, head))
      return entry.hash === hash ? entry.seq : undefined;
    return undefined;
  }

  /** The task's last commit. */
  async head(taskId: string): Promise<Entry | undefined> {
    const entry = await this.headInStream(taskId);
    const archive = entry ? undefined : this.archive;
    const place = archive && (await archive.find(taskId));
    return place ? new ArchivedHead(archive, place) : entry;
  }

  async headInStream(taskId: string): Promise<Entry | undefined> {
    const message = await getMessage(this.broker, this.names.logStream, {
      last_by_subj: `${this.names.log}.${taskId}`,
    });
    return message && this.entryOf(message);
  }

  /**
   * The task's commit at that sequence of the stream. An archived task may have outlived its log, and then its sequences
   * are other tasks' in this one.
   */
  async at(taskId: string, seq: number): Promise<Entry | undefined> {
    const message = await getMessage(this.broker, this.names.logStream, { seq });
    return message?.subject === `${this.names.log}.${taskId}` ? this.entryOf(message) : undefined;
  }

  /** The task's first commit after the stream's message `afterSeq`. */
  async next(taskId: string, afterSeq: number): Promise<Entry | undefined> {
    const first = { seq: afterSeq + 1, next_by_subj: `${this.names.log}.${taskId}` };
    const message = await getMessage(this.broker, this.names.logStream, first);
    const entry = message && this.entryOf(message);
    if (entry && (entry.isRollup || entry.afterSeq <= afterSeq)) return entry;
    return entriesOf(await this.archive?.read(taskId)).find(({ seq }) => seq > afterSeq) ?? entry;
  }

  /** The task's commits after `after`, up to its head at least. Memory stays bounded however slowly they are taken. */
  async *read(taskId: string, after?: Place, head?: Entry): AsyncGenerator<Logged> {
    for await (const entry of this.entries(taskId, after, head)) yield entry.load();
  }

  async *entries(taskId: string, after?: Place, knownHead?: Entry): AsyncGenerator<Entry> {
    const head = knownHead ?? (await this.head(taskId));
    if (!head) return;
    const { archive } = this;
    const inStream = (from: Place | undefined) => this.entriesInStream(taskId, from, head);
    yield* archive ? withArchived(archive, head, after, inStream) : inStream(after);
  }

  private async *entriesInStream(
    taskId: string,
    after: Place | undefined,
    head: Entry,
  ): AsyncGenerator<Entry> {
    const afterSeq = after?.seq ?? 0;
    if (head.seq <= afterSeq) return;
    if (head.isRollup) return yield* [head];
    const short = head.n - (after?.n ?? 0) <= SHORT_TAIL.commits && (await this.walkBack(head, afterSeq));
    if (short) return yield* short;
    const cursor = this.cursor({ after: afterSeq, subject: `${this.names.log}.${taskId}` });
    try {
      while (cursor.after < head.seq) {
        const page = await cursor.next({ waitMs: 2000 });
        if (page.length === 0)
          throw new BrokerUnavailableError(`The log of task ${taskId} ended before its head.`);
        for (const message of page) yield this.entryOf(message);
      }
    } finally {
      cursor.close();
    }
  }

  /** Undefined if the tail is too large to hold, or its links do not lead back to `afterSeq`. */
  private async walkBack(head: Entry, afterSeq: number): Promise<Entry[] | undefined> {
    const tail = [head];
    let bytes = 0;
    for (let entry = head; entry.afterSeq !== afterSeq; tail.unshift(entry)) {
      bytes += entry.storedBytes;
      if (entry.afterSeq < afterSeq || bytes > SHORT_TAIL.bytes || tail.length > SHORT_TAIL.commits)
        return undefined;
      const before = await this.at(head.taskId, entry.afterSeq);
      if (!before) return undefined;
      entry = before;
    }
    return afterSeq > 0 || tail[0]?.n === 1 ? tail : undefined;
  }

  /** The last commit that holds nothing later than `generation`. `lastSeq` is that of the task's head. */
  async seek(taskId: string, generation: number, lastSeq: number): Promise<Place | undefined> {
    // A client that reconnects is rarely far behind.
    for (let seq = lastSeq, gets = 0; gets < SHORT_TAIL.commits; gets += 1) {
      const entry = await this.at(taskId, seq);
      if (!entry) break;
      if (entry.generation <= generation) return { n: entry.n, seq };
      if (entry.afterSeq === 0) return undefined;
      seq = entry.afterSeq;
    }
    let place: Place | undefined;
    const subject = `${this.names.log}.${taskId}`;
    for await (const page of this.cursor({ after: 0, subject, headersOnly: true }).toEnd()) {
      for (const message of page) {
        const entry = this.entryOf(message);
        if (entry.generation > generation) return place;
        place = { n: entry.n, seq: entry.seq };
      }
    }
    return place;
  }

  /** Commits as they are stored, at most once each. The result unsubscribes. */
  listen(taskId: string, onEntry: (entry: Entry) => void): () => void {
    return this.broker.subscribe(`${this.names.live}.${taskId}`, (live) => onEntry(this.liveEntryOf(live)));
  }

  liveEntryOf({ subject, data, headers }: Msg): Entry {
    return this.entryOf({ subject, data, headers, seq: Number(headers?.get('Nats-Sequence')) });
  }

  /** Reads across tasks, in the order of the stream. `entryOf` decodes what it gives. */
  cursor(options: CursorOptions): StreamCursor {
    return new StreamCursor(this.broker, this.names.logStream, options);
  }

  entryOf(message: StoredMessage): Entry {
    return new Entry(message, this.blobs);
  }

  /** `epoch` changes when the stream is deleted and made again. */
  async state(): Promise<{ epoch: string; lastSeq: number; commits: number; bytes: number; limit?: number }> {
    const { config, state } = await this.broker.api<StreamInfo>(`STREAM.INFO.${this.names.logStream}`);
    return {
      epoch: config.description ?? '',
      lastSeq: state.last_seq,
      commits: state.messages,
      bytes: state.bytes,
      limit: config.max_bytes > 0 ? config.max_bytes : undefined,
    };
  }
}
