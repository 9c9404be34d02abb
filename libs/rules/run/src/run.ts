import { hash } from 'node:crypto';
import { isTerminal, LIMITS, State, type Message, type Metadata, type TaskState } from '#rules/protocol';
import {
  applyEvents,
  endedBy,
  ending,
  timestampOf,
  type Commit,
  type EndReason,
  type Fault,
  type Held,
  type TaskEvent,
  type TaskHead,
} from '#rules/task';
import { Flow } from './flow.js';
import { describePath, withoutTries } from './paths.js';
import type { Divergence } from './replay.js';
import type { RunOptions } from './run-options.js';
import { RunOutput, type Chunk } from './run-output.js';
import type { StopCause } from './task-api.js';
import { keyScopeOf, type TurnInput } from './task-record.js';
import { faultOf, type ErrorClass } from './thrown.js';
import { waitingEvent, Waits } from './waits.js';

/** Drives an agent through one run. If it resolves with the run still open, the run lasts until its deadline. */
export type Runner = (run: Run) => Promise<void>;

/** The reason of a run's abort signal. */
export class RunStoppedError extends Error {
  override readonly name = 'AbortError';

  constructor(readonly why: StopCause) {
    super(`The run was stopped: ${why}.`);
  }
}

const READY = Promise.resolve();

/** One worker's stay with one turn: the rules for what any kind of agent may write. It does no I/O of its own. */
export class Run {
  readonly input: TurnInput;
  readonly flow: Flow;
  readonly waits: Waits = new Waits(this);
  readonly output: RunOutput;
  /** With all that the run has written, stored yet or not, apart from its chunks. */
  head: TaskHead;
  /** The state that the agent's code has reached. In a replay the log's may be ahead of it. */
  state: TaskState;
  /** Whether clients have been shown a task. Until then the agent may answer with a message alone. */
  shown: boolean;
  /** Set once nothing more may be written. */
  outcome: TaskState | StopCause | 'waiting' | undefined;
  /** Resolves when `outcome` is set. */
  readonly over: Promise<void>;
  errorClasses: ErrorClass[] = [];
  private markOver = () => {};
  /** Its signal is costly to make, and most runs never ask for it. */
  private readonly stopping = new AbortController();
  private stopped?: RunStoppedError;
  private readonly stopListeners: (() => void)[] = [];
  private bytes: number;

  constructor(readonly options: RunOptions) {
    const { head } = (this.input = options.input);
    this.head = head;
    this.state = head.status.state === State.authRequired ? State.working : head.status.state;
    this.bytes = head.bytes;
    this.shown = options.replies === 'task' || head.generation > 1;
    this.over = new Promise((resolve) => (this.markOver = resolve));
    this.flow = new Flow(this, () => this.waits.lookSoon());
    this.output = new RunOutput(this);
  }

  get signal(): AbortSignal {
    return this.stopping.signal;
  }

  /** Calls `listener` if the run is stopped from outside. */
  onStop(listener: () => void): void {
    this.stopListeners.push(listener);
  }

  /** The same for this place in this turn, on every attempt and try. */
  keyOf(path: string): string {
    const place = withoutTries(path);
    const scope = [keyScopeOf(this.input, place), this.input.head.turn, place];
    return hash('sha256', JSON.stringify(scope)).slice(0, 32);
  }

  /** Backpressure. It rejects if the run has been stopped. */
  room(): Promise<void> {
    return (
      this.options.journal.room()?.then(this.checkNotStopped) ??
      (this.stopped ? Promise.reject(this.stopped) : READY)
    );
  }

  flushed(): Promise<void> {
    return this.options.journal.flushed().then(this.checkNotStopped);
  }

  /** A terminal state or INPUT_REQUIRED ends the run. `before` is stored in the same commit. */
  status(state: TaskState, message?: Message, metadata?: Metadata, before: TaskEvent[] = []): void {
    this.checkOpen();
    const ends = isTerminal(state) || state === State.inputRequired;
    const event = { type: 'status' as const, state, message: message && this.own(message), metadata };
    if (ends) this.checkPath(state);
    if (ends || !this.output.mutesStatus(event))
      this.note([...before, ends ? ending(this.head, event) : event]);
    this.state = state;
    this.shown = true;
    if (ends) this.end(state);
  }

  chunk(chunk: Chunk): void {
    this.checkOpen();
    const event = this.output.chunkEvent(chunk);
    if (event) this.write([event]);
    this.shown = true;
  }

  /** Answers with a message alone if no client has been shown a task. Otherwise the message completes the task. */
  reply(message: Message): void {
    if (this.shown) return this.status(State.completed, message);
    this.checkPath(State.completed);
    this.write([{ type: 'replied', message: { ...this.own(message), taskId: undefined } }]);
    this.end(State.completed);
  }

  /** Writes the beginning or the end of a step or a wait. */
  record(events: TaskEvent[]): void {
    this.note(events);
    if (events[0]?.type !== 'step-began') this.output.endTail();
  }

  /** Writes events that change the head. */
  note(events: TaskEvent[]): void {
    this.write(events);
    this.advance(events);
  }

  /** Keeps a value for later attempts and turns, as `input.memory`. */
  remember(memory: unknown): void {
    this.write([{ type: 'remembered', memory }]);
  }

  /** Ends the run and leaves the task AUTH_REQUIRED. */
  leaveWaiting(): void {
    this.checkPath(this.state);
    this.write([{ type: 'run-ended' }]);
    this.end(this.state);
  }

  /** Takes in a commit that someone else wrote without ending the run, such as a callback. */
  receive({ events, at }: Pick<Commit, 'events' | 'at'>): void {
    for (const event of events) this.input.inbox.add(event, Date.parse(at));
    // Whoever sent a further message was answered with the task.
    this.shown ||= events.some(({ type }) => type === 'queued');
    this.advance(events);
    this.waits.lookSoon();
  }

  /** Resolves when the run is over, which may be before the agent returns. */
  drive(runner: Runner): Promise<void> {
    runner(this).catch((error: unknown) => this.crash(error));
    return this.over;
  }

  /** Nothing can move. The run stays in memory until something can, or until `letGo`. */
  pause(idle: string[]): void {
    this.note([waitingEvent(this.head, idle)]);
    this.waits.paused = true;
    this.options.onPause?.(true);
  }

  /** Leaves a paused run to the log. The agent's promises never settle, so none of its code sees this. */
  letGo(): void {
    if (!this.outcome && this.waits.paused) this.stop('waiting', [{ type: 'released' }]);
  }

  crash(error: unknown): void {
    // Whatever an agent throws after its signal has aborted is its way of stopping.
    if (this.stopped || this.outcome === 'waiting') return;
    this.options.onAgentError(error);
    const skipped = this.isOtherBuild ? this.flow.replay.skipped() : undefined;
    if (skipped) return this.diverge({ expected: describePath(skipped), found: 'an error' });
    const text = 'The agent failed. Its operator can find the details under this task id.';
    this.terminate(State.failed, 'agent-error', text, faultOf(error));
  }

  /** The code has left the recorded path. The agent cannot catch this: it might undo what the log says was done. */
  diverge({ expected, found }: Divergence): void {
    if (this.outcome) return;
    const detail = `The log has ${expected} next, and the code reached ${found}.`;
    const { build = '', refused = [] } = this.options;
    if (this.isOtherBuild)
      return this.handOver({
        why: 'diverged',
        build: this.input.takeover.build,
        refused: [...refused, build],
        detail,
      });
    const error = new Error(
      `${detail} Put whatever decides the path, such as time, chance or a model, inside a step. If the code was changed, \`tidemark retry ${this.head.id} --from STEP\` goes on from a step.`,
    );
    this.options.onAgentError(error);
    this.terminate(
      State.failed,
      'diverged',
      `The agent took another path than before. ${detail}`,
      faultOf(error),
    );
  }

  /** Ends the task over the agent's head. */
  terminate(state: TaskState, reason: EndReason & StopCause, text: string, fault?: Fault): void {
    this.stop(reason, [{ ...endedBy(this.head, state, reason, text), fault }]);
  }

  /** Lets another worker continue at once, without spending an attempt. */
  handOver(held?: Held): void {
    if (this.waits.paused) return this.letGo();
    this.stop('handed-over', releaseEvents(this.head, { held }));
  }

  /** Someone else has written to the task, so nothing more of this run will be stored. */
  fence(why: 'canceled' | 'replaced' | 'handed-over'): void {
    if (this.outcome !== 'waiting') this.abort(why);
  }

  private get isOtherBuild(): boolean {
    const { build, inherited } = this.input.takeover;
    return !inherited && this.options.build !== build;
  }

  private stop(why: StopCause | 'waiting', last: TaskEvent[]): void {
    if (this.outcome) return;
    this.options.journal.write(last, encode(last));
    if (why === 'waiting') this.end(why);
    else this.abort(why);
  }

  private abort(why: StopCause): void {
    const reason = new RunStoppedError(why);
    // A paused run behaves as one that was let go, whose code learns nothing.
    this.waits.close(this.waits.paused ? undefined : reason);
    this.end(why);
    this.stopping.abort((this.stopped ??= reason));
    for (const listener of this.stopListeners.splice(0)) listener();
  }

  private end(outcome: NonNullable<Run['outcome']>): void {
    this.outcome = outcome;
    this.flow.replay.stop();
    this.waits.close();
    this.markOver();
  }

  /** Encodes at once, so that an agent which later changes its object does not change the event. */
  private write(written: TaskEvent[]): void {
    this.checkOpen();
    const first = this.output.owedBefore(written);
    const { paused } = this.waits;
    if (paused) first.unshift({ type: 'resumed' });
    const events = first.length > 0 ? [...first, ...written] : written;
    const json = encode(events);
    const bytes = Buffer.byteLength(json);
    if (bytes > LIMITS.eventBytes && !written.some((event) => 'withdrawal' in event))
      this.refuse(`The agent sent more than ${LIMITS.eventBytes / 2 ** 20} MiB in one update.`);
    if ((this.bytes += bytes) > LIMITS.taskBytes)
      this.refuse(`The task passed its limit of ${LIMITS.taskBytes / 2 ** 20} MiB.`);
    this.options.journal.write(events, json);
    if (first.length > 0) this.advance(first);
    if (!paused) return;
    this.waits.paused = false;
    this.options.onPause?.(false);
    this.waits.lookSoon();
  }

  private advance(events: TaskEvent[]): void {
    this.head = applyEvents(this.head, events, timestampOf(this.options.clock.now()));
  }

  private refuse(text: string): never {
    this.terminate(State.failed, 'too-large', text);
    throw this.signal.reason;
  }

  private checkOpen(): void {
    if (!this.outcome) return;
    throw this.stopped ?? new Error('The turn is over, so nothing more can be written to it.');
  }

  private readonly checkNotStopped = (): void => {
    if (this.stopped) throw this.stopped;
  };

  /** Within one build, a run may always fail, and may end without a step that never finished. */
  private checkPath(state: TaskState): void {
    const { isOtherBuild } = this;
    if (!isOtherBuild && (state === State.failed || state === State.rejected || state === State.canceled))
      return;
    const skipped = this.flow.replay.skipped(({ outcome, wait }) => isOtherBuild || !!(outcome ?? wait));
    if (skipped === undefined) return;
    this.diverge({ expected: describePath(skipped), found: 'the end of its turn' });
    this.checkOpen();
  }

  private own(message: Message): Message {
    const { id: taskId, contextId } = this.head;
    return Object.assign({}, message, { role: 'ROLE_AGENT', taskId, contextId } as const);
  }
}

/** A format 1 turn with no worker is open only if it is SUBMITTED or WORKING. */
export function releaseEvents({ status }: TaskHead, why: { held?: Held; suspect?: true }): TaskEvent[] {
  const released = { type: 'released', ...why } as const;
  return status.state === State.authRequired
    ? [{ type: 'status', state: State.working }, released]
    : [released];
}

function encode(events: TaskEvent[]): string {
  return events.length === 1 ? JSON.stringify(events[0]) : JSON.stringify(events).slice(1, -1);
}
