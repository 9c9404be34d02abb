import { setTimeout as sleep } from 'node:timers/promises';
import { defineAgent, type AgentTask } from 'tidemark/agent';

/** What a test has the agent do, by the text of the task's first message. */
export const scripts = new Map<string, (task: AgentTask) => Promise<void | string>>();

export const scripted = defineAgent({
  id: 'scripted',
  card: {
    name: 'Scripted',
    description: 'Does as the test says.',
    skills: [{ id: 'obey', name: 'Obey a script', examples: ['Say hello'] }],
    defaultInputModes: ['text/*', 'application/json', 'image/png'],
  },
  async run(task) {
    return scripts.get(task.history[0]?.parts[0]?.text ?? '')?.(task);
  },
});

export const direct = defineAgent({
  id: 'direct',
  card: { name: 'Direct', description: 'Replies with no task.' },
  replies: 'task-or-message',
  run: (task) => task.reply(`You said: ${task.text}`),
});

/** Writes numbered lines until it is told to stop. */
export function ticker(name: string) {
  const state = { runs: 0, written: '', stop: false };
  scripts.set(name, async (task) => {
    state.runs++;
    const log = task.artifact('log');
    for (let line = 1; !state.stop; line++) {
      await log.write(`line ${line}\n`);
      state.written += `line ${line}\n`;
      await sleep(100, undefined, { signal: task.signal });
    }
  });
  return state;
}
