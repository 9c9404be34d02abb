import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { connect } from 'nats';
import { LOOPBACK, reservePort } from '#support/local-stores';
import {
  CliProcess,
  ensureNewerNats,
  NODE_FLAGS,
  REPOSITORY,
  run,
  startNatsCluster,
  startTestNats,
} from '../test/support/index.js';
import { compiled } from '../test/chaos/compiled.js';
import { LightClient } from './light-client.js';
import type { Options } from './part.js';
import { chunkText, type Script } from './script.js';
import { PARTITIONS, startSyncedPostgres, syncingNats, Tidemark } from './tidemark.js';

/** One column of the comparison. */
export interface Contender {
  client: Pick<LightClient, 'send' | 'sendStreaming'> & Partial<Pick<LightClient, 'checkStored'>>;
  /** Waits for work that goes on after the answer, and gives the milliseconds that took. */
  projected?(): Promise<number>;
  observe?<Result>(name: string, work: () => Promise<Result>): Promise<Result>;
  stop(): Promise<void>;
}

export const CONTENDERS = {
  sdk: { title: 'SDK, Postgres', start: startSdkOnPostgres },
  tidemark: { title: 'Tidemark', start: (options) => Tidemark.start(options) },
  synced: {
    title: 'Tidemark, sync always',
    start: (options) => Tidemark.start(options, { nats: syncingNats() }),
  },
  partitioned: {
    title: `Tidemark, sync always, ${PARTITIONS} partitions`,
    start: (options) => Tidemark.start(options, { nats: syncingNats(), partitions: PARTITIONS }),
  },
  replicated: { title: 'Tidemark, 3 replicas', start: startReplicated },
  released: {
    title: 'Tidemark, as released',
    start: (options) => Tidemark.start(options, { released: ['edge', 'worker', 'projector'] }),
  },
  memory: { title: 'SDK, memory', start: () => startSdk() },
  jetstream: { title: 'Bare JetStream', start: startBareJetStream },
} satisfies Record<string, { title: string; start(options: Options): Promise<Contender> }>;

async function startSdk(DATABASE_URL?: string): Promise<Contender> {
  const port = await reservePort();
  const env = { PORT: String(port), DATABASE_URL, NODE_ENV: 'production' };
  const server = await CliProcess.start([], {
    executable: compiled('bench/peer-server'),
    nodeFlags: NODE_FLAGS,
    env,
  });
  await server.printed(/listening/);
  const client = new LightClient(`http://${LOOPBACK}:${port}`);
  return { client, stop: () => client.close().then(() => server.process.end('SIGKILL')) };
}

async function startSdkOnPostgres(): Promise<Contender> {
  const postgres = await startSyncedPostgres();
  const migrator = join(REPOSITORY, 'node_modules/.bin/a2a-db');
  await run(process.execPath, [migrator, 'upgrade'], { env: { DATABASE_URL: postgres.url } });
  const sdk = await startSdk(postgres.url);
  return { client: sdk.client, stop: () => sdk.stop().then(() => postgres.stop()) };
}

async function startReplicated(options: Options): Promise<Contender> {
  const cluster = await startNatsCluster({ binary: ensureNewerNats() });
  const host = await Tidemark.start(options, { natsUrl: cluster.url, env: { TIDEMARK_REPLICAS: '3' } });
  return {
    client: host.client,
    projected: () => host.projected(),
    observe: (name, work) => host.observe(name, work),
    stop: () => host.stop().then(() => cluster.stop()),
  };
}

/**
 * The least that a log can do for the same work, with no HTTP, no agent and no reader: one conditional append to
 * accept a task, then its events, a hundred to an append.
 */
async function startBareJetStream(): Promise<Contender> {
  const server = await startTestNats();
  const nats = await connect({ servers: server.url });
  await (await nats.jetstreamManager()).streams.add({ name: 'bare', subjects: ['bare.*'] });
  const jetStream = nats.jetstream();

  async function send(script: Script): Promise<string> {
    const id = randomUUID();
    let lastSubjectSequence = 0;
    const append = async (events: object[]) => {
      const expect = { lastSubjectSequence };
      lastSubjectSequence = (await jetStream.publish(`bare.${id}`, JSON.stringify(events), { expect })).seq;
    };
    await append([script]);
    for (let first = 0; first < script.chunks; first += 100) {
      const texts = Array.from({ length: Math.min(100, script.chunks - first) }, (_, index) =>
        chunkText(script.tag, first + index),
      );
      await append(
        texts.map((text) => ({ artifact: { artifactId: 'output', parts: [{ text }] }, append: true })),
      );
    }
    return id;
  }

  return { client: { send, sendStreaming: send }, stop: () => nats.close().then(() => server.kill()) };
}
