import { AsyncLocalStorage } from 'node:async_hooks';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { enclosingSteps, type StepOutcome, type TaskEvent } from '#task';

/** The run itself, or one of its steps. */
class Scope {
  private readonly counts = new Map<string, number>();

  constructor(
    readonly steps: Steps,
    readonly path: string,
  ) {}

  /** Names the next occurrence of `name` in this scope. Code that takes the same path gets the same names. */
  next(name: string): string {
    const count = (this.counts.get(name) ?? 0) + 1;
    this.counts.set(name, count);
    return `${this.path && `${this.path}/`}${name.replace(/[%/#]/g, encodeURIComponent)}#${count}`;
  }
}

// Entered only inside steps: on Node 20 its first use slows every promise in the process.
const inside = new AsyncLocalStorage<Scope>();

/** Runs a turn's steps, and replays those that earlier attempts finished. */
export class Steps {
  /** Steps that began on this attempt and have not succeeded, by path. */
  readonly open = new Map<string, string>();
  readonly begun = new Set<string>();
  private readonly root = new Scope(this, '');
  /** Finished steps that this attempt must come past, each with its place in the order of finishing. */
  private readonly awaited = new Map<string, number>();
  /** How many of those each scope still has ahead of it. */
  private readonly ahead = new Map<string, number>();
  private readonly replays: { place: number; release: () => void }[] = [];
  private finishing: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly finished: Map<string, StepOutcome>,
    private readonly record: (event: TaskEvent) => Promise<void>,
  ) {
    for (const path of finished.keys()) {
      if (enclosingSteps(path).some((scope) => finished.has(scope))) continue;
      this.awaited.set(path, this.awaited.size);
      this.countAhead(path, 1);
    }
  }

  get scope(): Scope {
    const scope = inside.getStore();
    return scope?.steps === this ? scope : this.root;
  }

  /** Whether the calling code's output is already in the log. `planTakeover` keeps output by the same rule. */
  get replaying(): boolean {
    return this.ahead.size > 0 && this.ahead.has(this.scope.path);
  }

  /** A step that an earlier attempt finished and this one has not called. */
  get skipped(): string | undefined {
    return this.awaited.keys().next().value;
  }

  async run(name: string, work: (path: string) => unknown): Promise<unknown> {
    const step = this.scope.next(name);
    const outcome = this.finished.get(step);
    if (outcome) return this.replay(step, outcome);

    this.open.set(step, name);
    this.begun.add(step);
    await this.record({ type: 'step-began', step, name });
    let result: unknown;
    try {
      const json = JSON.stringify(await inside.run(new Scope(this, step), work, step)) as string | undefined;
      // The first attempt gets what a later one would.
      result = json && JSON.parse(json);
    } catch (error) {
      const text = error instanceof Error ? error.message : String(error);
      await this.inOrder(() => this.record({ type: 'step-failed', step, error: text }));
      throw error;
    }
    await this.inOrder(() => {
      const recording = this.record({ type: 'step-finished', step, result });
      this.open.delete(step);
      return recording;
    });
    return result;
  }

  private async replay(step: string, outcome: StepOutcome): Promise<unknown> {
    const place = this.awaited.get(step) ?? 0;
    this.awaited.delete(step);
    await new Promise<void>((release) => {
      this.replays.push({ place, release });
      void this.inOrder(() => {
        this.replays.sort((a, b) => b.place - a.place);
        this.replays.pop()?.release();
      });
    });
    this.countAhead(step, -1);
    if ('error' in outcome) throw new Error(outcome.error);
    return outcome.result;
  }

  /**
   * Lets one step return at a time, and the code after it run before the next does. Steps side by side then
   * interleave with their output in the log exactly as they will in a replay.
   */
  private inOrder(finish: () => unknown): Promise<unknown> {
    const finished = this.finishing.then(() => nextTurn()).then(finish);
    this.finishing = finished.catch(() => undefined);
    return finished;
  }

  private countAhead(step: string, change: number): void {
    for (const scope of enclosingSteps(step)) {
      const count = (this.ahead.get(scope) ?? 0) + change;
      if (count > 0) this.ahead.set(scope, count);
      else this.ahead.delete(scope);
    }
  }
}
