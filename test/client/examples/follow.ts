import { AgentClient, textOf } from 'tidemark/client';

export async function deploy(url: string, print: (text: string) => void) {
  const watch = new AgentClient(url).send('Deploy build 42');
  for await (const update of watch) {
    if (update.kind === 'artifact') print(textOf(update.artifact.parts));
    if (update.kind === 'snapshot') for (const { artifact } of update.changes) print(textOf(artifact.parts));
  }
  const outcome = await watch.outcome();
  return outcome.state === 'input-required' ? watch.answer('yes').outcome() : outcome;
}
