import { Task, TaskArtifactUpdateEvent, TaskStatusUpdateEvent } from '@a2a-js/sdk';
import {
  AgentEvent,
  type AgentExecutor,
  type ExecutionEventBus,
  type RequestContext,
} from '@a2a-js/sdk/server';

/** Written for the SDK's own server. It knows nothing of Tidemark. */
class WordCounter implements AgentExecutor {
  execute({ taskId, contextId, userMessage }: RequestContext, bus: ExecutionEventBus): Promise<void> {
    const report = (state: string) =>
      bus.publish(
        AgentEvent.statusUpdate(TaskStatusUpdateEvent.fromJSON({ taskId, contextId, status: { state } })),
      );
    bus.publish(
      AgentEvent.task(Task.fromJSON({ id: taskId, contextId, status: { state: 'TASK_STATE_SUBMITTED' } })),
    );
    report('TASK_STATE_WORKING');

    const counts = new Map<string, number>();
    for (const { content } of userMessage.parts) {
      const words = content?.$case === 'text' ? content.value.toLowerCase().match(/[\p{L}\p{N}']+/gu) : null;
      for (const word of words ?? []) counts.set(word, (counts.get(word) ?? 0) + 1);
    }
    const lines = [...counts].sort(([, a], [, b]) => b - a).map(([word, count]) => `${count} ${word}\n`);
    for (const [index, text] of lines.entries()) {
      const artifact = { artifactId: 'word-counts', parts: [{ text }] };
      const update = {
        taskId,
        contextId,
        artifact,
        append: index > 0,
        lastChunk: index === lines.length - 1,
      };
      bus.publish(AgentEvent.artifactUpdate(TaskArtifactUpdateEvent.fromJSON(update)));
    }

    report('TASK_STATE_COMPLETED');
    bus.finished();
    return Promise.resolve();
  }

  /** Counting never waits, so there is nothing to interrupt. */
  cancelTask(): Promise<void> {
    return Promise.resolve();
  }
}

export default {
  id: 'word-count',
  card: {
    name: 'Word count',
    description: 'Counts how often each word occurs in a text.',
    skills: [{ id: 'count', name: 'Count words', examples: ['to be or not to be'] }],
  },
  executor: new WordCounter(),
};
