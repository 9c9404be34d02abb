import { setMaxListeners } from 'node:events';
import { millisecondsOf } from '#rules/protocol';
import type { TaskEvent } from '#rules/task';
import { Scope } from './flow.js';
import { lazyFields } from './lazy-fields.js';
import { escapeName, failurePath, tryPath } from './paths.js';
import type { Run } from './run.js';
import type { StepPlan } from './step-plan.js';
import type { StepContext } from './task-api.js';
import { describeThrown, faultOf, unknownClassOf } from './thrown.js';

const LONGEST_BACKOFF_MS = 3_600_000;

type Work = (context: StepContext) => unknown;

const stepContext = lazyFields<{ run: Run; path: string; scope: Scope }, Omit<StepContext, 'tryNumber'>>({
  idempotencyKey: ({ run, path }) => run.keyOf(path),
  signal: ({ scope }) => scope.signal,
});

/** One call of `task.step`: replayed if it has an outcome, and otherwise tried until it has one. */
export class Step {
  private readonly parent: Scope;
  private readonly path: string;

  constructor(
    private readonly run: Run,
    private readonly name: string,
    private readonly work: Work,
    private readonly plan: StepPlan,
  ) {
    this.parent = run.flow.scope;
    this.path = this.parent.next(escapeName(name));
  }

  async perform(): Promise<unknown> {
    const { run, path } = this;
    const { flow } = run;
    this.parent.checkValid();
    const recorded = flow.replay.meet(path, this.plan.input);
    if (recorded?.outcome) return flow.replayed(path, recorded.outcome);
    let failures = recorded?.failedTries ?? 0;
    if (failures > 0) {
      flow.replay.meet(failurePath(path));
      await flow.replayed(failurePath(path), {});
      await this.backOff(failures, 0);
    }
    for (;;) {
      const tried = await flow.during(() => this.try(failures + 1));
      if ('result' in tried) return tried.result;
      if ('error' in tried) throw tried.error;
      await tried.backingOff;
      failures += 1;
    }
  }

  private async try(
    number: number,
  ): Promise<{ result: unknown } | { error: unknown } | { backingOff: Promise<unknown> }> {
    const { run, path: step, name, plan } = this;
    const turn = run.flow.replay.startOf(step);
    if (turn) await turn;
    this.parent.checkValid();
    // No effect may start before all that led to it is in the log.
    run.record([{ type: 'step-began', step, name, input: plan.input }]);
    await run.flushed();

    const stopping = plan.guarded ? new AbortController() : undefined;
    const scope = new Scope(run.flow, tryPath(step, number), stopping ?? this.parent, this.parent);
    let result: unknown;
    try {
      result = await this.call(scope, number, stopping);
    } catch (error) {
      if (stopping) stopping.abort((scope.voided = new Error(`This try at the step ${name} has failed.`)));
      return this.fail(scope, number, error);
    }
    await run.flow.inOrder(step, () => this.end(scope, [{ type: 'step-finished', step, result }]));
    return { result };
  }

  /** Gives the result as a later attempt would get it. */
  private async call(scope: Scope, tryNumber: number, stopping?: AbortController): Promise<unknown> {
    const { run, path } = this;
    const context = stepContext({ tryNumber }, { run, path, scope });
    const start = () => run.flow.enter(scope, () => this.work(context));
    run.flow.running.add(path);
    try {
      const result = await (stopping ? this.guard(start, stopping) : start());
      const json = JSON.stringify(result) as string | undefined;
      const stored: unknown = json && JSON.parse(json);
      if (run.options.onWarning && !survives(result, stored))
        run.options.onWarning(`The result of the step ${this.name} changes when it is stored as JSON.`);
      return stored;
    } finally {
      run.flow.running.delete(path);
    }
  }

  /** Ends at the timeout even if the work ignores its signal. */
  private guard(start: () => unknown, stopping: AbortController): Promise<unknown> {
    const { signal: outer } = this.parent;
    const { timeoutMs } = this.plan;
    const { clock } = this.run.options;
    const follow = () => stopping.abort(outer.reason);
    let disarm: (() => void) | undefined;
    // Any number of steps may run side by side.
    setMaxListeners(0, outer);
    outer.addEventListener('abort', follow);
    return new Promise((resolve, reject) => {
      if (timeoutMs !== undefined) {
        disarm = clock.at(clock.now() + timeoutMs, () => {
          const error = new DOMException(
            `The step ${this.name} took longer than ${timeoutMs} ms.`,
            'TimeoutError',
          );
          reject(error);
          stopping.abort(error);
        });
      }
      // Not `resolve(start())`, after which the timeout could no longer reject.
      Promise.resolve(start()).then(resolve, reject);
    }).finally(() => {
      disarm?.();
      outer.removeEventListener('abort', follow);
    });
  }

  private async fail(scope: Scope, number: number, error: unknown) {
    const { run, path: step, name, plan } = this;
    const { message } = faultOf(error);
    const delayMs = number <= plan.retries ? delayAfter(error, number, plan.backoffMs) : undefined;
    const voids = delayMs !== undefined || (plan.guarded && scope.emitted);
    const events: TaskEvent[] = voids ? [{ type: 'try-failed', step, error: message }] : [];
    if (delayMs === undefined)
      events.push({ type: 'step-failed', step, error: message, thrown: describeThrown(error) });
    const unknown = run.options.onWarning && delayMs === undefined && unknownClassOf(error, run.errorClasses);
    if (unknown) {
      const advice = `List ${unknown} in the agent's \`errors\`, or \`instanceof\` will not hold after a crash.`;
      run.options.onWarning?.(`The step ${name} threw an error of the class ${unknown}. ${advice}`);
    }
    for (;;) {
      const withdrawals = voids ? await run.output.planFailedTry(scope, step) : () => [];
      const failed = await run.flow.inOrder(step, () => {
        const chunks = withdrawals();
        if (!chunks) return undefined;
        this.end(scope, [...chunks, ...events]);
        return delayMs === undefined ? { error } : { backingOff: this.backOff(number, delayMs) };
      });
      if (failed) return failed;
    }
  }

  private end(scope: Scope, events: TaskEvent[]): void {
    this.parent.checkValid();
    this.run.record(events);
    scope.ended = true;
    this.run.waits.dropWithin(this.path);
  }

  /** A replay finds the time in the log. Should a crash have cut it off, the try is only made sooner. */
  private backOff(failures: number, delayMs: number): Promise<unknown> {
    const { waits, options } = this.run;
    const wait = { step: `${this.path}/%retry#${failures}`, kind: 'retry', name: this.name } as const;
    return waits.begin(wait, { until: options.clock.now() + delayMs, scope: this.parent });
  }
}

/** Undefined if the error is final. A StepError is known by its name, since an agent may load another copy of it. */
function delayAfter(error: unknown, failures: number, backoffMs: number): number | undefined {
  const told: { final?: unknown; retryAfter?: unknown } =
    error instanceof Error && error.name === 'StepError' ? (error as object) : {};
  if (told.final) return undefined;
  const doubled = Math.min(
    backoffMs * 2 ** Math.min(failures - 1, 40),
    Math.max(backoffMs, LONGEST_BACKOFF_MS),
  );
  return millisecondsOf(told.retryAfter) ?? doubled * (1 + Math.random() / 4);
}

/** A property that is undefined reads the same once it is gone. */
function survives(value: unknown, stored: unknown): boolean {
  if (typeof value !== 'object' || value === null || typeof stored !== 'object' || stored === null)
    return value === stored;
  if ((Object.getPrototypeOf(value) ?? Object.prototype) !== Object.getPrototypeOf(stored)) return false;
  return Object.entries(value).every(([key, inner]) =>
    survives(inner, (stored as Record<string, unknown>)[key]),
  );
}
