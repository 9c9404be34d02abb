import { invalidField, LIMITS, Mark, ProtocolError, type Task } from '#rules/protocol';
import { checkRetryable, planRetry } from '#rules/run';
import {
  decideCancel,
  evolveHead,
  keyDigest,
  taskIdOf,
  type Logged,
  type TaskEvent,
  type TaskHead,
} from '#rules/task';
import type { Files } from '../files/files.js';
import { answerWith, authorize, type Call } from './call.js';
import { currentHead, onHead } from './current-task.js';
import type { Messages } from './messages.js';
import { readableTask } from './readable-task.js';

export interface Retry {
  task: Task;
  /** False if an earlier request made it. */
  created: boolean;
}

interface WholeLog {
  head?: TaskHead;
  commits: Logged[];
}

/** The new task's id derives from the old one's and the step, so any number of requests make one task. */
export async function retryTask(
  files: Files,
  messages: Messages,
  call: Call,
  id: string,
  from?: string,
): Promise<Retry> {
  const { agent, caller } = call;
  const head = await currentHead(agent, id);
  authorize(head, caller, 'retry');
  checkRetryable(head);
  await checkAgent(call);
  const { owner } = head;
  const refusal = (await messages.waitingFor(agent)).admit(owner);
  const actor = { role: 'caller', id: caller.subject } as const;
  const identify = (path: string | undefined) => {
    const key = keyDigest(agent.id, owner, { retryOf: id, from: path });
    return { key, taskId: taskIdOf(key) };
  };

  // A held task ends first, so that it and its retry never both run. If this edge dies between, a repeat goes on.
  let plan = { taskId: '', contextId: '', events: [] as TaskEvent[] };
  await agent.commands.execute<WholeLog>({
    taskId: id,
    actor,
    async load(whole = { commits: [] }) {
      for await (const logged of agent.log.read(id, whole.head?.position)) {
        whole.head = evolveHead(whole.head, logged);
        whole.commits.push(logged);
      }
      return whole;
    },
    async decide(whole) {
      authorize(whole?.head, caller, 'retry');
      plan = planRetry(whole.commits, { from, identify, grants: call.grants });
      checkSize(plan.events);
      if (refusal && !(await currentHead(agent, plan.taskId))) throw refusal;
      if (!whole.head.run?.held) return [];
      return decideCancel(whole.head, { [Mark.retriedAs]: plan.taskId });
    },
  });

  const { taskId, contextId, events } = plan;
  await files.passOn(agent, events, id, taskId);
  await agent.index.addToContext(owner, contextId, taskId);
  const { logged } = await onHead(agent, taskId, actor, (existing) => (existing ? [] : events));
  const task = await readableTask(call, taskId);
  return { task: answerWith(call, task, { historyLength: 0, includeArtifacts: false }), created: !!logged };
}

async function checkAgent({ agent }: Call): Promise<void> {
  if (agent.retired)
    throw new ProtocolError(
      'UNSUPPORTED_OPERATION',
      `The agent ${agent.id} is retired, and takes no new tasks.`,
    );
  if (await agent.readsFormat2()) return;
  throw new ProtocolError(
    'UNSUPPORTED_OPERATION',
    `A retry needs commit format 2. Upgrade the platform, and the workers of ${agent.id} with their NATS permissions.`,
  );
}

function checkSize(events: TaskEvent[]): void {
  const bytes = events.reduce((sum, event) => sum + Buffer.byteLength(JSON.stringify(event)), 0);
  if (bytes <= LIMITS.retryBytes) return;
  throw invalidField(
    'from',
    `must name an earlier step: a retry keeps ${LIMITS.retryBytes / 2 ** 20} MiB at most`,
  );
}
