import { randomUUID } from 'node:crypto';
import {
  invalidField,
  LIMITS,
  ProtocolError,
  taskNotFound,
  type Message,
  type SendMessageRequest,
} from '#rules/protocol';
import {
  ANONYMOUS,
  decideFollowUp,
  decideSubmit,
  evolve,
  fingerprintOf,
  isCallContext,
  isTaskId,
  keyDigest,
  keyReused,
  mirrorId,
  taskIdOf,
  type FoldedTask,
  type TurnRequest,
} from '#rules/task';
import { BrokerUnavailableError } from '#stores/jetstream';
import { readTask } from '#stores/log';
import { metrics, within } from '#support/platform';
import { authorize, type Call } from './call.js';
import { currentTask } from './current-task.js';
import { takePlaceInContext } from './context-order.js';
import { checkInputModes } from './input-modes.js';
import { readableTask } from './readable-task.js';

const OTHER_PARTITION_MS = 1000;

export interface SendHooks {
  /** Gives the reason if no new task may start. A retry of an accepted one is never refused. */
  refusal?(): ProtocolError | undefined;
  /** Called once the caller is known to be allowed to send to this task. It may refuse the message. */
  beforeStoring?(taskId: string): Promise<void>;
  /** Called once the message is in the log, on a retry too, and before anything is answered. */
  onAccepted?(head: FoldedTask['head'], key: string): Promise<void>;
}

/** A valid message that has not been stored yet. Its task's id is known, so that its sender can listen first. */
export interface Submission {
  taskId: string;
  /** Stores it, unless it is a retry, and gives the task. */
  store(): Promise<FoldedTask>;
}

export function prepareSubmission(call: Call, request: SendMessageRequest, hooks: SendHooks): Submission {
  const { message } = request;
  checkInputModes(message, call.agent.registration.card);
  if ((call.idempotencyKey?.length ?? 0) > LIMITS.idLength) {
    throw invalidField('Idempotency-Key', `must be at most ${LIMITS.idLength} characters`);
  }
  if (message.taskId !== undefined && !isTaskId(message.taskId)) throw taskNotFound();
  if (message.taskId === undefined && isCallContext(message.contextId ?? ''))
    throw invalidField(
      'message.contextId',
      'is a conversation between agents, in which only their calls start tasks',
    );
  const key = keyOf(call, message, message.contextId);
  const taskId = message.taskId ?? taskIdOf(key);
  return {
    taskId,
    async store() {
      const [task, used] = message.taskId
        ? await followUp(call, request, taskId, hooks)
        : [await start(call, request, key, hooks), key];
      await takePlaceInContext(call.agent, task.head);
      await hooks.onAccepted?.(task.head, used);
      return task;
    },
  };
}

/** The first commit expects no other, so of any number of tries, on any edges, one creates the task. */
async function start(
  call: Call,
  request: SendMessageRequest,
  key: string,
  hooks: SendHooks,
): Promise<FoldedTask> {
  const { agent, caller } = call;
  const { message } = request;
  const taskId = taskIdOf(key);
  const contextId = message.contextId ?? mirrorId(taskId);
  const turn = turnOf(call, request, key, message, { taskId, contextId });
  const refusal = agent.retired
    ? new ProtocolError('UNSUPPORTED_OPERATION', `The agent ${agent.id} is retired, and takes no new tasks.`)
    : hooks.refusal?.();
  if (!refusal) {
    // A follow-up's key always includes a header or a context, so no other kind can have been used for one.
    if ((call.idempotencyKey ?? message.contextId) && (await agent.index.followUpWith(key)))
      throw keyReused();
    await hooks.beforeStoring?.(taskId);
    if (message.contextId) await agent.index.addToContext(caller.subject, contextId, taskId);
  }
  const { task, logged } = await agent.commands.execute<FoldedTask>({
    taskId,
    actor: { role: 'caller', id: caller.subject },
    // Nearly every message is new, so the log is read only once it has said otherwise.
    load: (_known, conflicts) => (refusal || conflicts > 0 ? currentTask(agent, taskId) : undefined),
    decide(existing) {
      if (!existing && refusal) throw refusal;
      if (existing && !existing.head.reply) authorize(existing.head, caller, 'continue');
      return decideSubmit(existing?.head, contextId, turn);
    },
  });
  return logged ? evolve(task, logged) : (task as FoldedTask);
}

async function followUp(
  call: Call,
  request: SendMessageRequest,
  taskId: string,
  hooks: SendHooks,
): Promise<[FoldedTask, key: string]> {
  const { agent, caller } = call;
  const found = await readableTask(call, taskId, 'continue');
  const { contextId } = found.head;
  if ((request.message.contextId ?? contextId) !== contextId) {
    throw invalidField('message.contextId', "must be the task's own context, or be left out");
  }
  const message = { ...request.message, contextId };
  const key = keyOf(call, message, contextId);
  const turn = turnOf(call, request, key, message, { taskId, contextId });
  // The task's first message may have had this id before it had a context.
  if (keyOf(call, message, undefined) !== key && taskIdOf(keyOf(call, message, undefined)) === taskId)
    throw keyReused();

  await hooks.beforeStoring?.(taskId);
  const queues = agent.registration.whileBusy === 'queue' && (await agent.readsFormat2());
  const { task = found, logged } = await agent.commands.execute<FoldedTask>({
    taskId,
    actor: { role: 'caller', id: caller.subject },
    load: (known) => (known ? readTask(agent.log, taskId, known) : found),
    async decide(current) {
      if (!current) throw taskNotFound();
      const events = decideFollowUp(current.head, turn, queues ? 'queue' : 'refuse');
      if (events.length > 0 && hasKey(call)) await reserve(call, turn, taskId);
      return events;
    },
  });
  if (logged?.commit.events[0]?.type === 'queued') metrics.queuedMessages.inc({ agent: agent.id });
  return [logged ? evolve(task, logged) : task, key];
}

/**
 * Refuses a key that started a task, or that went to another task. The task itself knows its retries, so this only
 * reports a client's mistake, and the task need not wait for another partition to do so.
 */
async function reserve({ agent }: Call, { key, fingerprint }: TurnRequest, taskId: string): Promise<void> {
  const isReused = async () =>
    (await agent.log.head(taskIdOf(key))) !== undefined ||
    (await agent.index.recordFollowUp(key, fingerprint)) !== fingerprint;
  const alone = (await agent.log.layouts.forTask(taskId)).layout.counts.length === 1;
  const asking = isReused().catch((error: unknown) => {
    if (alone || !(error instanceof BrokerUnavailableError)) throw error;
  });
  if (await (alone ? asking : within(OTHER_PARTITION_MS, asking))) throw keyReused();
}

const hasKey = ({ idempotencyKey, agent }: Call) =>
  idempotencyKey !== undefined || agent.registration.dedupe === 'message-id';

function keyOf(call: Call, { messageId }: Message, contextId: string | undefined): string {
  const header = hasKey(call) ? call.idempotencyKey : randomUUID();
  return keyDigest(
    call.agent.id,
    call.caller.subject,
    header === undefined ? { messageId, contextId } : { header },
  );
}

function turnOf(
  call: Call,
  request: SendMessageRequest,
  key: string,
  message: Message,
  ids: { taskId: string; contextId: string },
): TurnRequest {
  const { caller, extensions, traceparent, idempotencyKey } = call;
  return {
    message: Object.assign({}, message, ids),
    key,
    // The header is for clients that cannot keep a message's id from one try to the next.
    fingerprint: fingerprintOf(idempotencyKey === undefined ? message : { ...message, messageId: '' }),
    caller: { subject: caller.subject, roles: caller.roles?.length ? caller.roles : undefined },
    grants: call.grants ?? (caller.subject === ANONYMOUS ? undefined : ['*']),
    metadata: request.metadata,
    acceptedOutputModes: request.configuration?.acceptedOutputModes,
    extensions: extensions.length > 0 ? extensions : undefined,
    traceparent,
  };
}
