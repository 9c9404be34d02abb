// Copied beside an installed Tidemark, then compiled and run there. Each expected error shows that a type is not `any`.
import { defineAgent } from 'tidemark/agent';
import { AgentClient, textOf } from 'tidemark/client';
import { testAgent } from 'tidemark/testing';

export async function mistakes(): Promise<void> {
  // @ts-expect-error: a task has no such method
  const agent = defineAgent({ id: 'a', card: { name: 'A', description: 'A' }, run: (task) => task.shout() });
  // @ts-expect-error: a number is no message
  new AgentClient('http://localhost').send(1);
  // @ts-expect-error: a step is named by a string
  await testAgent(agent).send('hello', { crash: { after: 1 } });
}

const client = new AgentClient(process.argv[2] ?? '');
const watch = client.send('high water');
for await (const update of watch)
  if (update.kind === 'artifact') process.stdout.write(textOf(update.artifact.parts));
console.log((await watch.outcome()).state);
