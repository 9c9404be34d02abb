import { once } from 'node:events';
import { defineAgent, type AgentTask } from 'tidemark/agent';

/** Acts on the first word of each message. */
async function run(task: AgentTask): Promise<string | void> {
  const [command, count = '1', size = '0'] = task.text.split(' ');
  const output = task.artifact('output');
  switch (command) {
    case 'ask':
      return task.ask('What next?');
    case 'hold':
      await output.write('held');
      if (!task.signal.aborted) await once(task.signal, 'abort');
      return;
    case 'chunks':
      for (let n = 1; n <= Number(count); n += 1) await output.write(`${n},`.padEnd(Number(size), '.'));
      return;
    case 'whoami':
      return JSON.stringify({ ...task.caller, extensions: task.request.extensions });
    case 'related': {
      const [earlier, referenced] = await Promise.all([task.earlierTasks(), task.referencedTasks()]);
      return JSON.stringify([...earlier, ...referenced].map(({ id }) => id));
    }
    default:
      return output.end(task.message.parts);
  }
}

export const REQUIRED_EXTENSION = 'urn:example:required';

const card = { name: 'Scripted', description: 'Does as it is told.', defaultInputModes: ['*/*'] };
const secretSkill = { id: 'secret', name: 'Secret', description: 'For known callers', tags: ['x'] };

export const scripted = defineAgent({
  id: 'scripted',
  card,
  extendedCard: { ...card, skills: [secretSkill] },
  concurrency: 500,
  run,
});

/** No streams, no extended card, and an extension that every client must activate. */
export const strict = defineAgent({
  id: 'strict',
  card: {
    name: 'Strict',
    description: 'Offers little.',
    capabilities: { streaming: false, extensions: [{ uri: REQUIRED_EXTENSION, required: true }] },
  },
  run,
});
