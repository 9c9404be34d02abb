import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { AgentClient, textOf, type Update } from '#client';
import { recoversAgainst } from '../client/any-server.js';
import { BreakingProxy } from '../client/proxy.js';
import { QUICK, during, reading, saidIn } from '../client/reading.js';
import { getTask, numbers, startHost, type Host } from './host.js';

let host: Host;

beforeAll(async () => void (host = await startHost()));
afterAll(() => host?.stack.stop());

describe.each([
  ['with the extension, on JSON-RPC', { binding: 'JSONRPC' }],
  ['with the extension, on HTTP+JSON', { binding: 'HTTP+JSON' }],
  ['without the extension', { resume: false }],
] as const)('against Tidemark %s, the client', (_name, options) => {
  recoversAgainst(() => ({ url: host.stack.agentUrl('puppet'), puppet: host.puppet }), options);
});

/** Park and Miller's generator: the same cuts on every run. */
function seeded(seed: number) {
  return () => (seed = (seed * 48271) % 2147483647) / 2147483647;
}

/** What a caller who prints artifacts as they grow has printed. */
const printedFrom = (updates: Update[]) =>
  updates
    .flatMap((update) =>
      update.kind === 'snapshot' ? update.changes : update.kind === 'artifact' ? [update] : [],
    )
    .map(({ artifact }) => textOf(artifact.parts))
    .join('');

describe('through proxies that cut connections at random bytes', () => {
  it.each([
    ['with the extension, and every status update arrives once', true],
    ['without the extension', false],
  ])(
    '200 of 200 tasks rebuild exactly %s',
    async (_name, resume) => {
      const random = seeded(4);
      const urls = [0, 1].map((edge) => host.stack.agentUrl('script', edge));
      const proxies = await Promise.all(urls.map((url) => during(BreakingProxy.start(url))));
      for (const proxy of proxies) proxy.allowance = () => Math.ceil(random() * 5000);
      const client = new AgentClient(
        proxies.map(({ url }) => url),
        { ...QUICK, resume, retryForMs: 60_000 },
      );

      async function follow(number: number) {
        const chunks = numbers(1, 12).map((chunk) => `${number}.${chunk} 🌊 `);
        const said = numbers(1, 4).map((step) => `Step ${step}`);
        let runs = 0;
        const cue = host.cueFor(async (task) => {
          runs++;
          for (const [step, words] of said.entries()) {
            await task.status(words);
            for (const chunk of chunks.slice(step * 3, step * 3 + 3)) await task.artifact('out').write(chunk);
            await sleep(10);
          }
        });
        const { outcome, updates, ofKind } = reading(client.send(cue));
        const { state, task } = await outcome;
        expect([state, runs, printedFrom(updates)]).toEqual(['completed', 1, chunks.join('')]);
        expect(task).toEqual(await getTask(urls[0]!, task!.id));
        if (resume) {
          expect(saidIn(updates)).toEqual(said);
          expect(updates.flatMap((update) => ('generation' in update ? update.generation : []))).toEqual(
            numbers(1, 19),
          );
        }
        return ofKind('reconnecting').length;
      }

      const breaks: number[] = [];
      await Promise.all(
        numbers(0, 19).map(async (lane) => {
          for (const number of numbers(lane * 10, lane * 10 + 9)) breaks.push(await follow(number));
        }),
      );
      expect(breaks).toHaveLength(200);
      expect(breaks.filter((count) => count > 0).length).toBeGreaterThan(180);
    },
    180_000,
  );
});
