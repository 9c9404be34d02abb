import { once } from 'node:events';
import { defineAgent } from 'tidemark/agent';

export default defineAgent({
  id: 'doomed',
  card: { name: 'Doomed', description: 'Hangs on its first attempt, until its worker is killed.' },
  async run(task) {
    await task.artifact('log').write(`attempt ${task.attempt}\n`);
    if (task.attempt === 1) await once(task.signal, 'abort');
  },
});
