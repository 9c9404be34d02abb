import { LRUCache } from 'lru-cache';
import {
  evolve,
  isRollup,
  isTaskId,
  nextWork,
  outboxConcerns,
  outlivedChildren,
  TaskContent,
  type FoldedTask,
  type TaskHead,
} from '#rules/task';
import { OutboxLane, type OutboxEntry } from '#stores/dispatch';
import { BrokerUnavailableError, getMessage } from '#stores/jetstream';
import { entriesOf, type Entry, type Segment, type TaskLog } from '#stores/log';
import { metrics } from '#support/platform';
import type { CatalogChange } from './catalog.js';
import { Progress } from './entities.js';
import type { Projections } from './projections.js';
import { faultOf, printable, refold, upTo } from './refold.js';
import { pieceRowsOf, taskRowOf } from './rows.js';
import type { Batch } from './write-batch.js';

/** The projection was moved by someone else, so what this process knows of it is out of date. */
export class OvertakenError extends Error {
  override readonly name = 'OvertakenError';
}

const CACHED_HEAD_BYTES = 16 * 1024 * 1024;

/** Folds an agent's commits into one projection, a batch at a time. Drop it after any error. */
export class Projection {
  /** The stored heads of tasks that are queued or running, which saves reading them back for each batch. */
  private readonly heads = new LRUCache<string, TaskHead>({ maxSize: CACHED_HEAD_BYTES });
  private readonly faulty = new Set<string>();
  /** What the batch in hand leaves the outbox to do. A released worker does not know to queue it, and any writer may die. */
  private readonly due: OutboxEntry[] = [];
  private readonly outbox: OutboxLane;
  /** The last segment of the archive that it has taken in. */
  private archived = 0;
  private writing: Promise<unknown> = Promise.resolve();

  private constructor(
    private readonly store: Projections,
    readonly log: TaskLog,
    public progress: Progress,
  ) {
    this.outbox = new OutboxLane(log);
  }

  /** Tries the faulty tasks again, since this may be a newer version that can read them. */
  static async open(store: Projections, log: TaskLog, progress: Progress): Promise<Projection> {
    const projection = new Projection(store, log, progress);
    await projection.readLeftTasks();
    for (const { taskId } of await store.faults(progress)) {
      projection.faulty.add(taskId);
      if (!isTaskId(taskId)) continue;
      const batch = emptyBatch(progress.seq, progress.tip);
      await projection.addRefolded(batch, taskId, progress.seq);
      if (batch.cured.length > 0) await projection.write(batch);
    }
    return projection;
  }

  /** `entries` are the stream's next messages. They are stored together or not at all. */
  apply(entries: Entry[]): Promise<void> {
    return this.inTurn(() => this.applyNow(entries));
  }

  /** Takes in the archive's segments up to this one, or all of them. Gives the last that it has. */
  async readArchive(last = Infinity): Promise<number> {
    await this.inTurn(async () => {
      this.archived = (await this.store.catalog.findIn(this.progress, [])).reached;
    });
    for await (const segment of this.log.archive?.segments?.between(this.archived, last) ?? [])
      await this.absorb(segment);
    return this.archived;
  }

  /** Takes in the segments whose tasks it may never meet in the stream. */
  async readLeftTasks(): Promise<void> {
    const needed = (await this.log.archive?.segments?.needed()) ?? 0;
    if (needed > this.archived) await this.readArchive(needed);
  }

  /** Catalogs the next segment, and makes the snapshots that the stream has not given. */
  absorb({ number, tasks }: Segment): Promise<void> {
    return this.inTurn(async () => {
      if (number <= this.archived) return;
      const catalog: CatalogChange = { from: number - 1, to: number, added: [], outdated: [] };
      const batch = { ...emptyBatch(this.progress.seq, this.progress.tip), catalog };
      const stored = await this.store.heads(
        this.progress,
        tasks.map(({ place }) => place.task),
      );
      for (const whole of tasks) {
        const reached = stored.get(whole.place.task)?.position.n ?? 0;
        const behind = reached < whole.place.n && (await refold(entriesOf(whole))).task;
        if (behind) this.addTask(batch, behind, undefined);
        catalog.added.push({ place: whole.place, outdated: reached > whole.place.n });
      }
      await this.write(batch);
      this.archived = number;
    });
  }

  /** Moves to the stream's end if all before it has been archived. Reading the stream would never get there. */
  async passArchived(): Promise<void> {
    if (this.archived === 0) return;
    const { broker, names } = this.log;
    const [{ seq }, { lastSeq }] = [this.progress, await this.log.state()];
    if (seq >= lastSeq || (await getMessage(broker, names.logStream, { seq: seq + 1, next_by_subj: '>' })))
      return;
    await this.readLeftTasks();
    await this.inTurn(() => this.write(emptyBatch(lastSeq, '')));
  }

  /** The archiver shares the projection with its follower, and each batch is built on the one before. */
  private inTurn(work: () => Promise<void>): Promise<void> {
    const done = this.writing.then(work);
    this.writing = done.catch(() => undefined);
    return done;
  }

  /** Drops the commits that a segment has already given, and notes the archived tasks that have later ones. */
  private async skipArchived(byTask: Map<string, Entry[]>): Promise<CatalogChange> {
    const { tasks } = await this.store.catalog.findIn(this.progress, [...byTask.keys()].filter(isTaskId));
    const outdated: string[] = [];
    for (const { task, n } of tasks) {
      const later = byTask.get(task)?.filter((entry) => entry.n > n) ?? [];
      byTask.set(task, later);
      if (later.length > 0) outdated.push(task);
    }
    return { from: this.archived, to: this.archived, added: [], outdated };
  }

  private async applyNow(entries: Entry[]): Promise<void> {
    const last = entries.at(-1);
    if (!last) return;
    const byTask = new Map<string, Entry[]>();
    for (const entry of entries) {
      const earlier = byTask.get(entry.taskId);
      if (earlier) earlier.push(entry);
      else byTask.set(entry.taskId, [entry]);
    }
    const batch = emptyBatch(last.seq, tipOf(last));
    if (this.archived > 0) batch.catalog = await this.skipArchived(byTask);
    const stored = await this.storedHeads(byTask);
    for (const [taskId, commits] of byTask) {
      if (!isTaskId(taskId)) {
        this.addStray(batch, commits);
        continue;
      }
      try {
        await this.addCommits(batch, stored.get(taskId), commits);
      } catch (error) {
        if (error instanceof BrokerUnavailableError) throw error;
        // Folding a faulty task afresh for each later commit would cost the square of its length.
        if (!this.faulty.has(taskId)) await this.addRefolded(batch, taskId, last.seq);
      }
    }
    await this.write(batch);
  }

  private async storedHeads(byTask: Map<string, Entry[]>): Promise<Map<string, TaskHead>> {
    const continued = [...byTask].filter(([id, [first]]) => first?.n !== 1 && isTaskId(id)).map(([id]) => id);
    const unknown = continued.filter((taskId) => !this.heads.has(taskId));
    const heads = await this.store.heads(this.progress, unknown);
    for (const taskId of continued) {
      const head = this.heads.get(taskId);
      if (head) heads.set(taskId, head);
    }
    return heads;
  }

  private async addCommits(batch: Batch, stored: TaskHead | undefined, commits: Entry[]): Promise<void> {
    let task: FoldedTask | undefined = stored && { head: stored, content: new TaskContent() };
    let base = stored;
    const dueBefore = this.due.length;
    for (const entry of commits) {
      const loading = entry.load();
      const logged = loading instanceof Promise ? await loading : loading;
      if (isRollup(logged.commit)) base = undefined;
      else if (this.faulty.has(entry.taskId) && base === stored) return;
      const before = task?.head;
      task = evolve(task, logged);
      for (const concern of outboxConcerns(before, logged.commit.events, task.head))
        this.due.push({ taskId: entry.taskId, n: logged.n, concern });
    }
    if (!task) return;
    // Noted first and dropped after, so that what earlier commits left to do is kept if a later one cannot be folded.
    if (outlivedChildren(task.head))
      this.due.push(...this.due.splice(dueBefore).filter(({ concern }) => concern === 'parent'));
    this.addTask(batch, task, base);
  }

  private async addRefolded(batch: Batch, taskId: string, lastSeq: number): Promise<void> {
    const { task, fault } = await refold(upTo(lastSeq, this.log.entries(taskId)));
    this.heads.delete(taskId);
    if (task) {
      this.addTask(batch, task, undefined);
      const { n } = task.head.position;
      for (const concern of outboxConcerns(undefined, [], task.head)) this.due.push({ taskId, n, concern });
    } else {
      batch.restarted.push(taskId);
      batch.dropped.push(taskId);
    }
    if (!fault) return;
    batch.cured = batch.cured.filter((cured) => cured !== taskId);
    batch.faults.push(fault);
  }

  /** `task` holds the content gained since `base`, or all of it when there is none. */
  private addTask(batch: Batch, task: FoldedTask, base: TaskHead | undefined): void {
    const { head } = task;
    const row = taskRowOf(head);
    for (const piece of pieceRowsOf(task, base)) batch.pieces.push(piece);
    batch.tasks.push(row);
    if (!base) batch.restarted.push(head.id);
    if (this.faulty.has(head.id)) batch.cured.push(head.id);
    const work = nextWork(head);
    if (work && work.at === undefined) this.heads.set(head.id, head, { size: row.head.length });
    else this.heads.delete(head.id);
  }

  private addStray(batch: Batch, [first]: Entry[]): void {
    const name = printable(first?.taskId ?? '');
    if (!first || this.faulty.has(name) || batch.faults.some(({ taskId }) => taskId === name)) return;
    batch.faults.push(faultOf(first, 'its subject is not a task id.'));
  }

  private async write(batch: Batch): Promise<void> {
    // First, since no projector looks at these commits again once the batch is stored.
    await this.outbox.ensure(this.due.splice(0));
    if (!(await this.store.write(this.progress, batch))) {
      throw new OvertakenError(`The snapshots of ${this.log.key} were changed by another process.`);
    }
    this.progress = Object.assign(new Progress(), this.progress, { seq: batch.seq, tip: batch.tip });
    for (const taskId of batch.cured) this.faulty.delete(taskId);
    const { agent, broker } = this.log;
    for (const fault of batch.faults) {
      this.faulty.add(fault.taskId);
      metrics.projectionFaults.inc({ agent });
      broker.logger.error({ agent, ...fault }, 'a commit cannot be projected');
    }
  }
}

function emptyBatch(seq: number, tip: string): Batch {
  return { seq, tip, tasks: [], pieces: [], restarted: [], dropped: [], faults: [], cured: [] };
}

/** Empty for a message so damaged that it has no hash. */
export function tipOf(entry: Entry): string {
  try {
    return entry.hash;
  } catch {
    return '';
  }
}
