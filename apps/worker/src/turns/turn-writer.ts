import { State } from '#rules/protocol';
import { releaseEvents, type Journal, type TaskRecord } from '#rules/run';
import {
  BrokenChainError,
  decideTurnEnd,
  evolveHead,
  needsFormat2,
  placed,
  type Commit,
  type TaskEvent,
  type TaskHead,
} from '#rules/task';
import { OutboxLane } from '#stores/dispatch';
import { draftCommit } from '#stores/log';
import { metrics, pause, Wakeup } from '#support/platform';
import type { AgentContext } from '../hosting/agent-context.js';
import { Company } from './company.js';
import { appendPatiently } from './patient-append.js';

const COMMIT_CHARS = 256 * 1024;
const ROOM_CHARS = 128 * 1024;
/** An executor cannot be slowed, so this is all that stands between it and the worker's memory. */
const OVERFLOW_CHARS = 64 * 1024 * 1024;
/** Long enough for an edge to read the head and append. */
const YIELD_MS = 1000;

type Fence = 'canceled' | 'replaced' | 'handed-over';

export interface WriterListener {
  onFenced(why: Fence): void;
  /** Someone else's commit, which leaves the run in place. */
  onCommit(commit: Commit): void;
  onOverflow(): void;
  /** Asked before a task's first commit in format 2. If it may not, the task is held. */
  mayUseFormat2(): Promise<boolean>;
}

/** Stores one run's events. It keeps one commit in flight; what arrives meanwhile forms the next. */
export class TurnWriter implements Journal {
  /** Set when nothing more will be stored. */
  closed = false;
  /** As of the last stored commit. */
  head: TaskHead;
  private queue: { events: TaskEvent[]; json: string }[] = [];
  private taken = 0;
  private queuedChars = 0;
  private written = 0;
  private stored = 0;
  private pumping = false;
  private inFlight?: Promise<unknown>;
  private suspect = false;
  private format2 = false;
  private rereading: Promise<unknown> = Promise.resolve();
  private yielding?: AbortController;
  private readonly progress = new Wakeup();
  private readonly company: Company;
  /** When the run began and last wrote, until the first commit of a task's first run. */
  private opening?: { at: number; wroteAt: number };

  constructor(
    private readonly context: AgentContext,
    private readonly record: TaskRecord,
    private readonly listener: WriterListener,
  ) {
    this.head = record.head as TaskHead;
    this.company = new Company(context.crowd);
    if (this.head.position.n <= 2) this.opening = { at: performance.now(), wroteAt: 0 };
  }

  get storedSeq(): number {
    return this.head.position.seq;
  }

  write(events: TaskEvent[], json: string): void {
    if (this.closed) return;
    const waiting = this.queuedChars;
    this.queue.push({ events, json });
    this.queuedChars += json.length;
    this.written += 1;
    this.company.note(events, this.queuedChars);
    if (this.opening) this.opening.wroteAt = performance.now();
    this.startPump();
    if (waiting <= OVERFLOW_CHARS && this.queuedChars > OVERFLOW_CHARS) this.listener.onOverflow();
  }

  room(): Promise<void> | undefined {
    if (this.queuedChars <= ROOM_CHARS || this.closed) return undefined;
    return this.progress.wait().then(() => this.room());
  }

  async flushed(): Promise<void> {
    const target = this.written;
    if (this.stored < target) this.company.hurry();
    while (this.stored < target && !this.closed) await this.progress.wait();
  }

  reread(): Promise<TaskRecord> {
    const { record, context } = this;
    const read = async () => {
      for (;;) {
        try {
          for await (const logged of context.log.read(this.head.id, record.head?.position))
            record.add(logged);
          return record;
        } catch (error) {
          if (this.closed || context.closing.aborted || error instanceof BrokenChainError) throw error;
          await pause(250, context.closing);
        }
      }
    };
    return (this.rereading = this.rereading.then(read, read));
  }

  /** Holds back the next commit, so that an outsider's conditional append can win. Resolves once the head is still. */
  async standAside(): Promise<void> {
    this.yielding ??= new AbortController();
    this.company.hurry();
    this.startPump();
    await this.inFlight?.catch(() => undefined);
  }

  /** Looks at the log's head, which someone else may have moved. */
  check(): void {
    this.suspect = true;
    this.yielding?.abort();
    this.company.hurry();
    this.startPump();
  }

  /** Not async: it is called for each chunk, and following async context makes every promise costly. */
  private startPump(): void {
    if (!this.pumping) void this.pump();
  }

  private async pump(): Promise<void> {
    this.pumping = true;
    try {
      while (!this.closed && (this.yielding ?? (this.suspect || this.stored < this.written))) {
        await this.company.gathered();
        if (this.yielding) {
          await pause(YIELD_MS, this.yielding.signal);
          this.yielding = undefined;
          this.suspect = true;
        }
        const { suspect, written } = this;
        await (suspect ? this.catchUp() : (this.inFlight = this.commit()));
        // What was due and is still here does not wait again.
        if (this.stored < written) this.company.hurry();
      }
    } catch (err) {
      if (!this.context.closing.aborted)
        this.context.logger.error({ err, taskId: this.head.id }, 'a run lost its log');
      this.close('replaced');
    }
    this.pumping = false;
  }

  private async commit(): Promise<void> {
    const events: TaskEvent[] = [];
    const texts: string[] = [];
    let chars = 0;
    for (let next = this.queue[this.taken]; next; next = this.queue[this.taken + texts.length]) {
      if (chars > 0 && chars + next.json.length > COMMIT_CHARS) break;
      if (!this.format2 && needsFormat2(next.events)) {
        this.format2 = this.head.format === 2 || (await this.listener.mayUseFormat2());
        if (!this.format2 && chars === 0) return this.hold();
        if (!this.format2) break;
      }
      for (const event of next.events) events.push(event);
      texts.push(next.json);
      chars += next.json.length;
    }
    if (this.opening) this.context.headStart.note(events, this.opening.wroteAt - this.opening.at);
    this.opening = undefined;
    const decided = decideTurnEnd(this.head, events);
    if (!(await this.append(decided, decided === events ? `[${texts.join(',')}]` : undefined))) return;

    for (const event of events)
      if (event.type === 'wait-began') metrics.waits.inc({ agent: this.context.agent.id, kind: event.kind });
    this.stored += texts.length;
    this.queuedChars -= chars;
    this.taken += texts.length;
    // Cutting the queue only once half of it is spent keeps a long backlog linear.
    if (this.taken * 2 >= this.queue.length) [this.queue, this.taken] = [this.queue.slice(this.taken), 0];
    this.progress.notify();
  }

  /** Leaves the task as it was before the run asked for what cannot be had. */
  private async hold(): Promise<void> {
    if (await this.append(releaseEvents(this.head, { held: { why: 'unsupported' } })))
      this.close('handed-over');
  }

  private async append(events: TaskEvent[], json?: string): Promise<boolean> {
    const { log, actor, closing, enrolment } = this.context;
    const draft = draftCommit(this.head.id, this.head, actor, events, json);
    const logged = await appendPatiently(log, draft, closing);
    if (logged && draft.concerns?.length && enrolment.hasWakeLanes) new OutboxLane(log).follow(draft);
    if (logged) this.head = placed(draft.next, logged);
    else this.check();
    return logged !== undefined;
  }

  /** Others' commits end this run, unless they leave its claim in place, as a callback or a legal hold does. */
  private async catchUp(): Promise<void> {
    const { log, actor, closing } = this.context;
    const { id, position, turn } = this.head;
    let replaced = false;
    this.suspect = false;
    try {
      const last = await log.head(id);
      if (!last || last.seq < position.seq) return this.close('replaced');
      for await (const logged of log.read(id, position, last)) {
        const head = (this.head = evolveHead(this.head, logged));
        replaced ||=
          head.turn !== turn || head.run?.worker !== actor.id || logged.commit.actor.role === 'worker';
        if (!replaced) this.listener.onCommit(logged.commit);
      }
    } catch (error) {
      if (closing.aborted || error instanceof BrokenChainError) throw error;
      this.suspect = true;
      await pause(250, closing);
    }
    if (replaced) this.close(this.head.status.state === State.canceled ? 'canceled' : 'replaced');
  }

  private close(why: Fence): void {
    this.closed = true;
    this.queue = [];
    this.listener.onFenced(why);
    this.progress.notify();
  }
}
