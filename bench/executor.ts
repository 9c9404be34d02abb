import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { Task, TaskArtifactUpdateEvent, TaskStatusUpdateEvent } from '@a2a-js/sdk';
import { AgentEvent, type AgentExecutor } from '@a2a-js/sdk/server';
import { AGENT, chunkText, sharedNow, type Script } from './script.js';

/** Every host runs this one executor. */
const executor: AgentExecutor = {
  async execute({ taskId, contextId, userMessage }, bus) {
    const script = JSON.parse(userMessage.parts[0]?.content?.value as string) as Script;
    const report = (state: string) =>
      bus.publish(
        AgentEvent.statusUpdate(TaskStatusUpdateEvent.fromJSON({ taskId, contextId, status: { state } })),
      );
    bus.publish(
      AgentEvent.task(Task.fromJSON({ id: taskId, contextId, status: { state: 'TASK_STATE_SUBMITTED' } })),
    );
    report('TASK_STATE_WORKING');

    const start = sharedNow();
    for (let index = 0; index < script.chunks; index += 1) {
      // A real agent waits for each chunk. Publishing all in one tick would let Tidemark store them as one commit.
      const due = start + index * (script.everyMs ?? 0);
      if (index > 0) await (script.everyMs ? sleep(Math.max(0, due - sharedNow())) : nextTurn());
      const part = { text: chunkText(script.tag, index), metadata: script.stamped && { at: sharedNow() } };
      const update = {
        taskId,
        contextId,
        artifact: { artifactId: 'output', parts: [part] },
        append: index > 0,
        lastChunk: index === script.chunks - 1,
      };
      bus.publish(AgentEvent.artifactUpdate(TaskArtifactUpdateEvent.fromJSON(update)));
    }

    report(script.asks ? 'TASK_STATE_INPUT_REQUIRED' : 'TASK_STATE_COMPLETED');
    bus.finished();
  },
  cancelTask: () => Promise.resolve(),
};

export default {
  id: AGENT,
  card: { name: 'Benchmark', description: 'Emits the chunks that its message asks for.' },
  executor,
};
