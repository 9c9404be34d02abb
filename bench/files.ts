import { createHash, randomBytes } from 'node:crypto';
import { pathToFileURL } from 'node:url';
import { AgentClient, type Part } from '#public/client';
import { scratchDir, startStack } from '../test/support/index.js';
import { figure, megabytes } from './figures.js';
import { scaled, type BenchPart, type Finding } from './part.js';
import { residentBytes } from './process-usage.js';

const BLOCK_BYTES = 1e6;

/** One file goes up, is copied by an agent, and comes down. */
export const files: BenchPart = async (options) => {
  const env = { TIDEMARK_OBJECT_STORE: pathToFileURL(scratchDir('objects')).href };
  const stack = await startStack({ agents: ['bench/copying-agent.ts'], env });
  try {
    const client = new AgentClient(stack.agentUrl('copy'));
    await roundTrip(client, 1);
    const roles = [stack.edge(), stack.worker(), stack.projector()];
    const before = roles.map(({ pid }) => residentBytes(pid).now);
    const [blocks, started] = [scaled(1000, options), performance.now()];
    const unchanged = await roundTrip(client, blocks);
    const work = `A file of ${figure(blocks)} MB up, through an agent and down`;
    const measured = `${figure((performance.now() - started) / 1000)} s`;
    const growth = roles.map(({ name, pid }, index): Finding => {
      const grown = residentBytes(pid).peak - (before[index] ?? 0);
      return {
        work: `${work}: the ${name}'s growth`,
        measured: megabytes(grown),
        floor: { text: 'under 100 MB', met: grown < 100e6 },
      };
    });
    return [{ work, measured, floor: { text: 'unchanged', met: unchanged } }, ...growth];
  } finally {
    await stack.stop();
  }
};

async function roundTrip(client: AgentClient, blocks: number): Promise<boolean> {
  let sent = createHash('sha256');
  const stream = () => {
    let left = blocks;
    sent = createHash('sha256');
    return new ReadableStream<Uint8Array>({
      pull(controller) {
        if (left-- === 0) return controller.close();
        const block = randomBytes(BLOCK_BYTES);
        sent.update(block);
        controller.enqueue(block);
      },
    });
  };
  const part = await client.attach({ size: blocks * BLOCK_BYTES, stream }, { upload: true });
  const { task } = await client.send([part]).outcome();
  const received = createHash('sha256');
  for await (const chunk of client.download(task?.artifacts?.[0]?.parts[0] as Part)) received.update(chunk);
  return received.digest('hex') === sent.digest('hex');
}
