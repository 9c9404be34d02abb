import { warmUp } from './compare.js';
import { figure, median, megabytes } from './figures.js';
import { newScript } from './light-client.js';
import { scaled, type BenchPart, type Finding } from './part.js';
import { Tidemark } from './tidemark.js';

const ROW_BYTES = `SELECT (SELECT sum(pg_column_size(body)) FROM tm_pieces WHERE task = $1)
  + (SELECT sum(pg_column_size(head)) FROM tm_tasks WHERE id = $1)`;

/** From the request until Postgres has the task. Bytes are those of the log and of Postgres together. */
async function costOf(host: Tidemark, chunks: number) {
  const script = newScript(chunks);
  const before = await host.logState();
  const start = performance.now();
  const id = await host.client.sendStreaming(script);
  const streamedMs = performance.now() - start;
  const ms = streamedMs + (await host.projected());
  await host.client.checkStored(id, script);
  const bytes = (await host.logState()).bytes - before.bytes + (await host.number(ROW_BYTES, [id]));
  return { streamedMs, ms, bytes };
}

type Cost = Awaited<ReturnType<typeof costOf>>;

export const longArtifact: BenchPart = (options) =>
  Tidemark.with(options, {}, async (host) => {
    await warmUp(host, options);
    await costOf(host, scaled(20_000, options));
    const findings: Finding[] = [];
    for (const size of [2000, 10_000]) {
      const chunks = scaled(size, options);
      const short: Cost[] = [];
      const long: Cost[] = [];
      await host.observe(`artifact-${size}`, async () => {
        for (let round = 0; round < options.rounds; round += 1) {
          short.push(await costOf(host, chunks));
          long.push(await costOf(host, chunks * 10));
        }
      });
      const compared = (what: string, field: keyof Cost, show: (value: number) => string) => {
        const [small, large] = [
          median(short.map((cost) => cost[field])),
          median(long.map((cost) => cost[field])),
        ];
        findings.push({
          work: `${figure(chunks * 10)} chunks against ${figure(chunks)}: ${what}`,
          measured: `${figure(large / small)}× (${show(large)} against ${show(small)})`,
          floor: { text: 'at most 12×', met: large <= 12 * small },
        });
      };
      // The projector's fixed wait flatters the second ratio, so the first is held to the floor too.
      compared('time to the client', 'streamedMs', (ms) => `${figure(ms)} ms`);
      compared('time to Postgres', 'ms', (ms) => `${figure(ms)} ms`);
      compared('bytes stored', 'bytes', megabytes);
    }
    return findings;
  });
