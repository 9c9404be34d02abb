import type { Execution } from '../programs.js';
import type { JobRecord, RunRecord } from '../record.js';
import { allRebuildTheSame, listedAsLogged, sawOnlyTheLog, webhookMissesNothing } from './client-rules.js';
import {
  endsForCause,
  messagesKeptOnce,
  oneChain,
  oneTerminalState,
  onlyTheHolderWrites,
} from './log-rules.js';
import { Replay } from './replay.js';
import { expectedText, stepsAreAccountedFor, stepsRunOnce } from './step-rules.js';

type TaskRule = (replay: Replay, record: JobRecord, executions: Execution[]) => Iterable<string>;

const TASK_RULES = {
  'Every acknowledged task ends in exactly one terminal state': oneTerminalState,
  'A task is canceled only on request, and fails only when its attempts are spent': endsForCause,
  'Every acknowledged message starts exactly one turn': messagesKeptOnce,
  "A task's commits form one chain": oneChain,
  'Only the worker that holds a task writes to it': onlyTheHolderWrites,
  'The artifacts hold the expected text': expectedText,
  "Every client's rebuilt task equals GetTask's and the log's": allRebuildTheSame,
  'No client saw an event that the log lacks, a hole, a repeat or an older state': sawOnlyTheLog,
  'Every webhook got every event, in order': webhookMissesNothing,
  'No finished step ran twice': stepsRunOnce,
  'Every run of a step is in the log, has its key, and is listed if unfinished': stepsAreAccountedFor,
  "The snapshots equal the checker's own rebuild": listedAsLogged,
} satisfies Record<string, TaskRule>;

function strayTasks({ jobs, log }: RunRecord): string[] {
  const known = new Set(jobs.map(({ taskId }) => taskId));
  return Object.keys(log).flatMap((id) => (known.has(id) ? [] : `no client was told of task ${id}`));
}

const RUN_RULES = {
  'No retry made a second task': strayTasks,
  'The snapshots pass `tidemark rebuild --check`': ({ rebuild }) =>
    rebuild.code === 0 ? [] : [rebuild.output],
  'Every client finished, every error was retryable, and no process died by itself': ({ surprises }) =>
    surprises,
} satisfies Record<string, (run: RunRecord) => string[]>;

export type Assertion = keyof typeof TASK_RULES | keyof typeof RUN_RULES;

/** Gives each assertion with its violations. */
export function check(run: RunRecord): Record<Assertion, string[]> {
  const tasks = run.jobs.flatMap((record) => {
    const { job } = record.job.program;
    if (!record.taskId) return [];
    const executions = run.executions.filter((execution) => execution.job === job);
    return {
      record,
      executions,
      replay: new Replay(run.log[record.taskId] ?? []),
      name: `${job} (${record.taskId})`,
    };
  });
  const violationsOf = (rule: TaskRule) =>
    tasks.flatMap(({ replay, record, executions, name }) =>
      [...rule(replay, record, executions)].map((violation) => `${name}: ${violation}`),
    );
  return Object.fromEntries([
    ...Object.entries(TASK_RULES).map(([assertion, rule]) => [assertion, violationsOf(rule)]),
    ...Object.entries(RUN_RULES).map(([assertion, rule]) => [assertion, rule(run)]),
  ]);
}
