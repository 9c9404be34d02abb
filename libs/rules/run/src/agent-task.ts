import { hash } from 'node:crypto';
import { State, textOf, type Message, type TaskState } from '#rules/protocol';
import type { TaskEvent } from '#rules/task';
import { callingApi } from './calling-api.js';
import { contextMemory } from './context-memory.js';
import { filesApi } from './files-api.js';
import { lazyFields } from './lazy-fields.js';
import { checkedArtifact, checkedMetadata, partsOf } from './output.js';
import type { Run, Runner } from './run.js';
import { checkName, planOf } from './step-plan.js';
import { Step } from './steps.js';
import type { AgentTask, ArtifactOptions, ArtifactWriter, Content, StopSignal } from './task-api.js';
import { emit, whileHeld } from './task-calls.js';
import type { ErrorClass } from './thrown.js';
import { waitingApi } from './waiting-api.js';

interface RunFunction {
  run(task: AgentTask): unknown;
  errors?: ErrorClass[];
}

/** Runs an agent's `run` function. */
export function runFunction(agent: RunFunction): Runner {
  return async (run) => {
    run.errorClasses = agent.errors ?? [];
    const task = agentTask(run);
    const result: unknown = await agent.run(task);
    if (run.outcome === 'waiting') run.options.onLateCall?.();
    if (run.outcome) return;
    if (result === undefined && run.state === State.authRequired) return run.leaveWaiting();
    if (result === undefined || typeof result === 'string') return task.complete(result);
    throw new TypeError(
      '`run` must return nothing, or a text. Send results with task.artifact(id).end(content).',
    );
  };
}

type CostlyField = 'history' | 'artifacts' | 'signal';

const withCostlyFields = lazyFields<Run, Pick<AgentTask, CostlyField>>({
  history: ({ input }) => structuredClone(input.history),
  artifacts: ({ input }) => structuredClone(input.artifacts),
  signal: ({ signal }) => signal as StopSignal,
});

function agentTask(run: Run): AgentTask {
  const { input } = run;
  const { head } = input;
  // A worker keeps the record of a long task, so whatever an agent can change must be a copy.
  const { message, caller, metadata, acceptedOutputModes, extensions } =
    head.position.n > 2 ? structuredClone(input.request) : input.request;
  const { related, traceparent } = run.options;
  const step: AgentTask['step'] = (name, work, options) =>
    whileHeld(run, () => {
      checkName(name, 'A step');
      return new Step(run, name, work, planOf(options)).perform() as Promise<
        Awaited<ReturnType<typeof work>>
      >;
    });
  const end = (state: TaskState, content?: Content, before?: TaskEvent[]) =>
    emit(run, 'flushed', () =>
      run.status(state, content === undefined ? content : messageOf(run, content), undefined, before),
    );

  const task = {
    id: head.id,
    contextId: head.contextId,
    message,
    text: textOf(message.parts),
    memory: input.memory === undefined ? undefined : structuredClone(input.memory),
    caller,
    request: { metadata, acceptedOutputModes, extensions },
    traceparent,
    turn: head.turn,
    attempt: head.run?.attempt ?? 1,

    artifact: (id, options = {}) => artifactWriter(run, id, options),
    status: (content, options) =>
      emit(run, 'room', () => {
        const said = content === undefined ? content : messageOf(run, content);
        run.status(State.working, said, checkedMetadata(options?.metadata));
      }),
    context: contextMemory(run, step),
    step,

    ask: (question, { remember } = {}) =>
      end(
        State.inputRequired,
        question,
        remember === undefined ? [] : [{ type: 'remembered', memory: remember }],
      ),
    requireAuth: (explanation) => end(State.authRequired, explanation),
    complete: (content) => end(State.completed, content),
    fail: (content) => end(State.failed, content),
    reject: (content) => end(State.rejected, content),
    reply: (content) => emit(run, 'flushed', () => run.reply(messageOf(run, content))),

    earlierTasks: ({ limit = 20 } = {}) => run.flow.during(() => related.earlier(head, limit)),
    referencedTasks: () => run.flow.during(() => related.byIds(head, message.referenceTaskIds ?? [])),
  } satisfies Partial<AgentTask>;
  return withCostlyFields(Object.assign(task, waitingApi(run), callingApi(run), filesApi(run, step)), run);
}

function artifactWriter(run: Run, artifactId: string, options: ArtifactOptions): ArtifactWriter {
  const { name, description, metadata, mediaType, filename } = options;
  const opening = checkedArtifact({
    artifactId,
    name,
    description,
    metadata,
    parts: [{ text: '', mediaType, filename }],
  });
  const send = (content: Content, append: boolean, lastChunk: boolean) =>
    emit(run, 'room', () => {
      const parts = partsOf(content, options);
      if (run.state !== State.working) run.status(State.working);
      const artifact = append && run.output.holds(artifactId) ? { artifactId, parts } : { ...opening, parts };
      run.chunk({ artifact, append, lastChunk });
    });
  return {
    write: (content) => send(content, true, false),
    replace: (content) => send(content, false, false),
    // A chunk must have a part.
    end: (content = '') => send(content, true, true),
  };
}

/** A new attempt that says the same thing again gives it the same id, so the history holds it once. */
function messageOf(run: Run, content: Content): Message {
  const parts = partsOf(content);
  const place = run.flow.scope.next(`\0${hash('sha1', JSON.stringify(parts))}`);
  return { messageId: run.keyOf(place), role: 'ROLE_AGENT', parts };
}
