import { until } from '../test/support/index.js';
import { figure, megabytes } from './figures.js';
import { newScript } from './light-client.js';
import { inParallel, scaled, type BenchPart } from './part.js';
import { residentBytes } from './process-usage.js';
import type { Script } from './script.js';
import { NAMES, Tidemark } from './tidemark.js';

/** Each task is silent for longer than the default lease, four times over. */
const WAITING = { chunks: 5, everyMs: 10_000 };

export const waitingTasks: BenchPart = (options) => {
  const count = scaled(5000, options);
  return Tidemark.with(options, { workerArgs: ['--concurrency', String(count)] }, async (host) => {
    const { client, jetStream, stack } = host;
    const queue = () => jetStream.consumers.info(NAMES.workStream, NAMES.workConsumer);
    const before = residentBytes(stack.worker().pid).now;
    const tasks = new Map<string, Script>();
    let mostRunning = 0;
    await host.observe('waiting', async () => {
      await inParallel(count, 32, async () => {
        const script = newScript(Math.max(2, scaled(WAITING.chunks, options)), { everyMs: WAITING.everyMs });
        tasks.set(await client.start(script), script);
      });
      const drained = async () => {
        const { num_ack_pending: running, num_pending: waiting } = await queue();
        mostRunning = Math.max(mostRunning, running);
        return running + waiting === 0;
      };
      await until(drained, 600_000, 'every task to end');
    });
    const { peak } = residentBytes(stack.worker().pid);
    // The consumer numbers its deliveries, and the stream its entries.
    const { delivered } = await queue();
    const redelivered = delivered.consumer_seq - delivered.stream_seq;
    await host.projected();
    for (const [id, script] of tasks) await client.checkStored(id, script);

    const work = `${figure(count)} running, mostly waiting tasks on one worker`;
    return [
      {
        work,
        measured: `${figure(redelivered)} redelivered, ${figure(mostRunning)} running at once`,
        floor: { text: 'none redelivered', met: redelivered === 0 && mostRunning >= count },
      },
      {
        work: `${work}: peak resident memory`,
        measured: `${megabytes(peak)} (${figure((peak - before) / count / 1000)} kB a task)`,
      },
    ];
  });
};
