import { setTimeout as sleep } from 'node:timers/promises';
import { figure, median, megabytes } from './figures.js';
import { newScript, type LightClient } from './light-client.js';
import { inParallel, type BenchPart } from './part.js';
import { collectedMemory } from './probes.js';
import { Tidemark } from './tidemark.js';

const SOAK_MS = 600_000;
const SAMPLES = 30;
const CLIENTS = 20;
/** Each client starts a visit this often, so the load is the same from first to last. */
const VISIT_MS = 500;

/** Four tasks, which end in each of the ways that could leave something behind. */
async function visit(client: LightClient): Promise<void> {
  const script = newScript(1);
  await client.checkStored(await client.send(script), script);
  await client.sendStreaming(newScript(20, { everyMs: 5 }));
  await client.send(newScript(1), await client.send(newScript(0, { asks: true })));
  const id = await client.send(newScript(0, { asks: true }));
  await client.stream('SubscribeToTask', { id }, () => false);
  await client.call('CancelTask', { id });
}

/** Flat: the last third is within a tenth of the second. The first third is for heaps and caches to fill. */
export const soak: BenchPart = (options) =>
  Tidemark.with(options, { probed: true }, async (host) => {
    const start = performance.now();
    const soakMs = SOAK_MS * options.scale;
    const sleepUntil = (ms: number) => sleep(Math.max(0, start + ms - performance.now()));
    const roles = host.roles.map((role) => ({ role, samples: [] as NodeJS.MemoryUsage[] }));
    let visits = 0;
    let worstLagMs = 0;

    const load = inParallel(CLIENTS, CLIENTS, async (index) => {
      for (let due = (index / CLIENTS) * VISIT_MS; performance.now() - start < soakMs; due += VISIT_MS) {
        await sleepUntil(due);
        await visit(host.client);
        visits += 1;
      }
    });
    const watch = async () => {
      for (let sample = 1; sample <= SAMPLES; sample += 1) {
        await sleepUntil((sample / SAMPLES) * soakMs);
        worstLagMs = Math.max(worstLagMs, await host.projected());
        for (const { role, samples } of roles) samples.push(await collectedMemory(role));
      }
    };
    await Promise.all([load, watch()]);

    const work = `${figure(soakMs / 60_000)} minutes at ${figure((4000 * visits) / soakMs)} tasks a second`;
    const memory = roles.map(({ role, samples }) => {
      const kinds = {
        heap: samples.map((used) => used.heapUsed + used.external),
        resident: samples.map(({ rss }) => rss),
      };
      const changes = Object.entries(kinds).map(([kind, bytes]) => {
        const earlier = median(bytes.slice(SAMPLES / 3, (2 * SAMPLES) / 3));
        const later = median(bytes.slice((2 * SAMPLES) / 3));
        return {
          text: `${kind} ${megabytes(earlier)}, then ${megabytes(later)}`,
          flat: later <= 1.1 * earlier,
        };
      });
      return {
        work: `${work}: ${role.name}`,
        measured: changes.map(({ text }) => text).join('; '),
        floor: { text: 'last third within 10% of the second', met: changes.every(({ flat }) => flat) },
      };
    });
    const floor = { text: 'at most 1,000 ms', met: worstLagMs <= 1000 };
    return [...memory, { work: `${work}: worst projector lag`, measured: `${figure(worstLagMs)} ms`, floor }];
  });
