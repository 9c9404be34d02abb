import { setTimeout as sleep } from 'node:timers/promises';
import { Task, TaskArtifactUpdateEvent, TaskStatusUpdateEvent } from '@a2a-js/sdk';
import { AgentEvent, type AgentExecutor } from '@a2a-js/sdk/server';
import { lineOf, ONCE_AGENT, type Program } from '../programs.js';

const executor: AgentExecutor = {
  async execute({ taskId, contextId, userMessage }, bus) {
    const { turns, pauseMs } = JSON.parse(userMessage.parts[0]?.content?.value as string) as Program;
    bus.publish(
      AgentEvent.task(Task.fromJSON({ id: taskId, contextId, status: { state: 'TASK_STATE_WORKING' } })),
    );
    for (const { say, artifact: artifactId, lane, lines } of turns
      .flat()
      .filter((action) => 'say' in action)) {
      for (let line = 1; line <= lines; line += 1) {
        await sleep(pauseMs);
        const artifact = { artifactId, parts: [{ text: lineOf(lane, `${say}.${line}`) }] };
        const update = TaskArtifactUpdateEvent.fromJSON({ taskId, contextId, artifact, append: true });
        bus.publish(AgentEvent.artifactUpdate(update));
      }
    }
    const status = { state: 'TASK_STATE_COMPLETED' };
    bus.publish(AgentEvent.statusUpdate(TaskStatusUpdateEvent.fromJSON({ taskId, contextId, status })));
    bus.finished();
  },
  cancelTask: () => Promise.resolve(),
};

export default {
  id: ONCE_AGENT,
  card: { name: 'Once', description: 'Writes the lines of the program in its message.' },
  executor,
};
