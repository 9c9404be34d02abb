import { AgentClient, textOf, type SavedWatch } from 'tidemark/client';

export async function show(url: string, text: string, output: HTMLElement) {
  const client = new AgentClient(url);
  const stored = sessionStorage.getItem('task');
  const watch = stored ? client.restore(JSON.parse(stored) as SavedWatch) : client.send(text);
  const save = () => sessionStorage.setItem('task', JSON.stringify(watch.save({ task: false })));
  save();
  for await (const _ of watch) {
    save();
    output.textContent = textOf(watch.task?.artifacts?.[0]?.parts);
  }
  sessionStorage.removeItem('task');
  return watch.outcome();
}
