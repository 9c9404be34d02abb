import { setTimeout as sleep } from 'node:timers/promises';
import { figure, megabytes } from './figures.js';
import { newScript, Output } from './light-client.js';
import { inParallel, scaled, type BenchPart } from './part.js';
import { cpuMs, residentBytes } from './process-usage.js';
import { AGENT } from './script.js';
import { Tidemark } from './tidemark.js';

/** Past two keep-alive comments on every stream. */
const IDLE_MS = 25_000;

/** Each stream watches a task of its own, which costs an edge more than many streams of one task. */
export const idleStreams: BenchPart = (options) =>
  Tidemark.with(options, {}, async (host) => {
    const { client, stack, jetStream } = host;
    const count = scaled(10_000, options);
    const consumers = async () => (await jetStream.getAccountInfo()).consumers;
    const ids: string[] = [];
    await inParallel(count, 32, async () => ids.push(await client.send(newScript(0, { asks: true }))));
    await host.projected();
    // A new process, so that its peak is that of the streams alone.
    const edge = stack.edge();
    await edge.restart();
    await stack.serves(AGENT);
    const before = { bytes: residentBytes(edge.pid).now, consumers: await consumers() };

    const answer = newScript(1);
    const streams: Promise<string>[] = [];
    await inParallel(count, 32, (index) => {
      return new Promise((opened, failed) => {
        const output = new Output(answer);
        const stream = client
          .stream('SubscribeToTask', { id: ids[index] }, (frame) => opened(output.take(frame)))
          .then(() => output.checkEnd());
        stream.catch(failed);
        streams.push(stream);
      });
    });
    const idleMs = IDLE_MS * options.scale;
    const cpuBefore = cpuMs(edge.pid);
    await host.observe('idle', () => sleep(idleMs));
    const busy = (cpuMs(edge.pid) - cpuBefore) / idleMs;
    const { peak } = residentBytes(edge.pid);
    const added = (await consumers()) - before.consumers;

    // Streams that had died would also be cheap, so each must now deliver a turn.
    await inParallel(count, 32, (index) => client.send(answer, ids[index]));
    await Promise.all(streams);

    const work = `${figure(count)} idle streams on one edge`;
    return [
      {
        work: `${work}: peak resident memory`,
        measured: `${megabytes(peak)} (${figure((peak - before.bytes) / count / 1000)} kB a stream, ${figure(100 * busy)}% of a core)`,
        floor: { text: 'under 500 MB', met: peak < 500e6 },
      },
      {
        work: `${work}: JetStream consumers added`,
        measured: String(Math.max(0, added)),
        // The projector and the dispatch repair each hold one at times.
        floor: { text: 'none per stream', met: added <= 2 },
      },
    ];
  });
