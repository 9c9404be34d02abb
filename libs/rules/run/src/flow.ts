import { AsyncLocalStorage } from 'node:async_hooks';
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { TaskEvent } from '#rules/task';
import { Replay, type Divergence } from './replay.js';
import type { TurnInput } from './task-record.js';
import { rethrown, type ErrorClass } from './thrown.js';
import type { Outcome } from './turn-steps.js';

/** What a flow needs of its run. */
interface Run {
  readonly input: TurnInput;
  readonly signal: AbortSignal;
  readonly errorClasses: ErrorClass[];
  record(events: TaskEvent[]): void;
  room(): Promise<void>;
  diverge(divergence: Divergence): void;
}

/** The run itself, or one try at one of its steps. */
export class Scope {
  /** Set when a try has failed and what it wrote is void. It may still be running. */
  voided?: Error;
  ended = false;
  /** Whether it, or a step inside it, has written a chunk. */
  emitted = false;
  private counts?: Map<string, number>;

  constructor(
    readonly flow: Flow,
    readonly path: string,
    private readonly stopper: { readonly signal: AbortSignal },
    readonly parent?: Scope,
  ) {}

  get signal(): AbortSignal {
    return this.stopper.signal;
  }

  /** Names the next occurrence of `name`, which is escaped. Code that takes the same path gets the same names. */
  next(name: string): string {
    this.counts ??= new Map();
    const count = (this.counts.get(name) ?? 0) + 1;
    this.counts.set(name, count);
    return `${this.path && `${this.path}/`}${name}#${count}`;
  }

  /** Itself and the scopes around it. */
  chain(): Scope[] {
    return this.parent ? [this, ...this.parent.chain()] : [this];
  }

  checkValid(): void {
    if (this.voided) throw this.voided;
    this.parent?.checkValid();
  }
}

// Entered only inside steps: on Node 20 its first use slows every promise in the process.
const inside = new AsyncLocalStorage<Scope>();

/** The order of a run: where the calling code is, what is under way, and whose turn it is to get an outcome. */
export class Flow {
  readonly replay: Replay;
  /** The paths of the steps whose code is running. */
  readonly running = new Set<string>();
  /** How many outcomes the code has been handed, replayed ones included. */
  outcomes = 0;
  private readonly root: Scope;
  private busy = 0;
  /** The turn of the event loop that the last outcome in line is to have. */
  private lastTurn?: Promise<void>;

  constructor(
    private readonly run: Run,
    /** Called when the run may have become able to move, or unable to. */
    private readonly onChange: () => void,
  ) {
    this.root = new Scope(this, '', run);
    this.replay = new Replay(run.input.takeover, {
      isRunning: (step) => this.running.has(step),
      diverge: (divergence) => run.diverge(divergence),
      onOver: onChange,
    });
  }

  get scope(): Scope {
    const scope = inside.getStore();
    return scope?.flow === this ? scope : this.root;
  }

  /** Whether the calling code's output is already in the log. */
  get replaying(): boolean {
    return !this.replay.over && this.replay.mutes(this.scope.path);
  }

  /** Whether nothing that Tidemark can see is under way. */
  get still(): boolean {
    return this.busy === 0 && this.replay.over;
  }

  enter<Result>(scope: Scope, work: () => Result): Result {
    return inside.run(scope, work);
  }

  /** Keeps the run from being let go while `work` lasts. */
  async during<Result>(work: () => Promise<Result>): Promise<Result> {
    this.busy += 1;
    try {
      return await work();
    } finally {
      this.busy -= 1;
      this.onChange();
    }
  }

  /**
   * Hands out one outcome at a time, and lets the code after it run before the next. Branches side by side then
   * interleave in a replay exactly as they did in the log, and a race has the same winner.
   */
  async inOrder<Result>(step: string, finish: () => Result): Promise<Result> {
    this.busy += 1;
    try {
      const recordedEarlier = this.replay.endOf(step);
      if (recordedEarlier) await recordedEarlier;
      const turn = (this.lastTurn = this.lastTurn?.then(() => nextTurn()) ?? nextTurn());
      await turn;
      if (this.lastTurn === turn) this.lastTurn = undefined;
      const result = finish();
      this.outcomes += 1;
      await this.run.room();
      return result;
    } finally {
      this.busy -= 1;
      this.onChange();
    }
  }

  /** Gives or throws a recorded outcome, when its turn comes. */
  async replayed(step: string, outcome: Outcome): Promise<unknown> {
    await this.inOrder(step, () => this.replay.pass(step));
    if ('error' in outcome) throw rethrown(outcome.error, outcome.thrown, this.run.errorClasses);
    return typeof outcome.result === 'object' ? structuredClone(outcome.result) : outcome.result;
  }

  /** Records something that has no effect to guard, such as a reading. `decide` must not be slow. */
  recorded(
    name: string,
    decide: (step: string) => { events: TaskEvent[]; result?: unknown },
  ): Promise<unknown> {
    const { scope } = this;
    const step = scope.next(name);
    const outcome = this.replay.meet(step)?.outcome;
    if (outcome) return this.replayed(step, outcome);
    return this.inOrder(step, () => {
      scope.checkValid();
      const { events, result } = decide(step);
      this.run.record(events);
      return result;
    });
  }
}
