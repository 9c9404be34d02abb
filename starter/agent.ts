import { defineAgent } from 'tidemark/agent';

export default defineAgent({
  id: 'words',
  card: {
    name: 'Words',
    description: 'Lists the words of a text, longest first.',
    skills: [{ id: 'list', name: 'List words', examples: ['Time and tide wait for nobody'] }],
  },
  async run(task) {
    if (task.text.trim() === '') return task.ask('Which text?');

    // Put what is slow or has effects, such as a call to a model, in a step. After a crash it is not run again.
    const words = await task.step('split', () => task.text.trim().split(/\s+/));

    const list = task.artifact('list');
    for (const word of words.toSorted((a, b) => b.length - a.length)) await list.write(`${word}\n`);
    await list.end();
    return `Listed ${words.length} words.`;
  },
});
