import { setTimeout as sleep } from 'node:timers/promises';
import { defineAgent } from 'tidemark/agent';

export default defineAgent({
  id: 'countdown',
  card: { name: 'Countdown', description: 'Counts down from a number, one line a second.' },
  async run(task) {
    const from = Number(task.text);
    if (!(from > 0)) return task.ask('From which number?');
    const out = task.artifact('count');
    for (let left = from; left > 0; left -= 1) {
      await out.write(`${left}\n`);
      await sleep(1000, null, { signal: task.signal });
    }
    await out.end('Lift-off\n');
  },
});
