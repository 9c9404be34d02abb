import { isLeaf, lineOf, type Action, type Execution } from '../programs.js';
import type { JobRecord } from '../record.js';
import type { Replay } from './replay.js';

/**
 * An earlier attempt may still start the step late, if it froze just after recording that the step began. No log
 * can stop that, and it is what the idempotency key is for.
 */
export function* stepsRunOnce({ steps }: Replay, _: JobRecord, executions: Execution[]): Generator<string> {
  for (const [name, { ended }] of steps) {
    if (ended.length > 1) yield `${name} was recorded ${ended.length} times`;
    const [end] = ended;
    if (!end) continue;
    const runs = executions.filter(({ step, attempt }) => step === name && attempt >= end.attempt);
    if (runs.length > 1) yield `${name} finished on attempt ${end.attempt}, and ran again`;
    else if (runs[0]?.token !== (end.result ?? end.error))
      yield `${name} has a result that its run did not give`;
  }
}

export function* stepsAreAccountedFor(
  { steps, events }: Replay,
  _: JobRecord,
  executions: Execution[],
): Generator<string> {
  for (const { step, attempt, key } of executions) {
    if (!steps.get(step)?.began.some((began) => began.attempt === attempt))
      yield `${step} ran on attempt ${attempt} with no trace in the log`;
    if (executions.some((other) => (other.step === step) !== (other.key === key)))
      yield `${step} has no idempotency key of its own`;
  }
  const { state, metadata } = events.at(-1) ?? {};
  if (state !== 'TASK_STATE_CANCELED' && state !== 'TASK_STATE_FAILED') return;
  const listed: string[] = metadata?.['tidemark/unfinishedSteps'] ?? [];
  for (const [name, { ended }] of steps) {
    const finished = ended.some(({ type }) => type === 'step-finished');
    if (listed.includes(name) === finished) yield `${name} is ${finished ? '' : 'not '}listed as unfinished`;
  }
}

/** Stands for the token of a step that never finished. */
const ANY_TOKEN = '*';

/** A task that completed has all its program's lines. Any other has the start of each lane. */
export function* expectedText({ steps, last }: Replay, { job }: JobRecord): Generator<string> {
  const tokenOf = (step: string) => {
    const [end] = steps.get(step)?.ended ?? [];
    return end?.result ?? end?.error ?? ANY_TOKEN;
  };
  const expected = new Lanes();
  const expect = (actions: Action[], token?: string) => {
    for (const action of actions) {
      if ('say' in action) {
        for (let line = 1; line <= action.lines; line += 1)
          expected.add(action.artifact, lineOf(action.lane, `${action.say}.${line}`, token));
        continue;
      }
      const group = 'together' in action ? action.together : [action];
      for (const step of group) expect(step.body, isLeaf(step) ? tokenOf(step.step) : undefined);
      for (const { artifact, lane, step } of group) expected.add(artifact, lineOf(lane, step, tokenOf(step)));
    }
  };
  expect(job.program.turns.flat());

  const actual = new Lanes();
  for (const [artifact, parts] of Object.entries(last.artifacts)) {
    const text = parts.map((part) => part.text).join('');
    for (const line of text.match(/[^\n]*\n|[^\n]+/g) ?? []) actual.add(artifact, line);
  }

  const whole = last.status?.state === 'TASK_STATE_COMPLETED';
  for (const lane of new Set([...expected.keys(), ...actual.keys()])) {
    const [wanted, got] = [expected.get(lane) ?? [], actual.get(lane) ?? []];
    const differs = (line: string, index: number) =>
      line !== wanted[index] && (whole || line.replace(/\S+\n/, `${ANY_TOKEN}\n`) !== wanted[index]);
    const wrong = got.findIndex(differs);
    if (wrong >= 0) yield `${lane} has ${JSON.stringify(got[wrong])} for ${JSON.stringify(wanted[wrong])}`;
    else if (whole && got.length < wanted.length) yield `${lane} has ${got.length} of ${wanted.length} lines`;
  }
}

class Lanes extends Map<string, string[]> {
  add(artifact: string, line: string): void {
    const lane = `${artifact}/${line.split(' ')[0]}`;
    this.set(lane, [...(this.get(lane) ?? []), line]);
  }
}
