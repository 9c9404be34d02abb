import { randomUUID } from 'node:crypto';
import { AckPolicy, connect, createInbox, type NatsConnection } from 'nats';
import { startTestNats } from '../../test/support/index.js';
import { syncingNats } from '../tidemark.js';
import { atDistance } from './distance.js';
import { resultOf, type Engine, type Job } from './job.js';

/** A step's commit, with its headers, has about this much besides what the bare one holds. */
const PADDING = 'x'.repeat(550);
const READ_EVERY_MS = 150;

/**
 * The least that any design on this log must do, with no HTTP, queue or reader: one conditional append to accept a job,
 * and one for each step or sleep.
 *
 * `asUsed` adds what Tidemark asks of the broker, and still none of its code: a commit for the claim, commits of their
 * real size, a republished copy of each for an edge, and a consumer that is read as a projector reads its own.
 */
export async function startBareJetStream(roundTripMs: number, asUsed = false): Promise<Engine> {
  const server = await startTestNats(syncingNats());
  const nats = await connect({ servers: await atDistance(server.url, roundTripMs), noAsyncTraces: true });
  const republish = asUsed ? { src: 'bare.>', dest: 'live.>' } : undefined;
  await (await nats.jetstreamManager()).streams.add({ name: 'bare', subjects: ['bare.*'], republish });
  const reader = asUsed ? await startReader(server.url) : undefined;
  const padding = asUsed ? PADDING : '';
  const jetStream = nats.jetstream();

  async function perform(job: Job): Promise<number> {
    const subject = `bare.${randomUUID()}`;
    let lastSubjectSequence = 0;
    const append = async (event: object) => {
      const expect = { lastSubjectSequence };
      lastSubjectSequence = (await jetStream.publish(subject, JSON.stringify(event) + padding, { expect }))
        .seq;
    };
    await append(job);
    if (asUsed) await append({ claimed: true });
    for (let step = 0; step < (job.steps ?? 0); step += 1) await append({ step, result: job.seed + step });
    if (job.sleepMs) await new Promise((wake) => setTimeout(wake, job.sleepMs)).then(() => append({}));
    if (job.child) await append({ result: await perform({ seed: job.seed, steps: 1 }) });
    return resultOf(job);
  }

  return {
    perform,
    processes: { NATS: server.pid },
    stop: () => Promise.all([nats.close(), reader?.close()]).then(() => server.kill()),
  };
}

/** Takes every commit twice, and looks at none. */
async function startReader(url: string): Promise<NatsConnection> {
  const nats = await connect({ servers: url });
  const config = { durable_name: 'reader', ack_policy: AckPolicy.None, mem_storage: true };
  await (await nats.jetstreamManager()).consumers.add('bare', config);
  const reply = createInbox();
  for (const subject of ['live.*', reply]) nats.subscribe(subject, { callback: () => {} });
  const pull = JSON.stringify({ batch: 2000, no_wait: true });
  const read = () =>
    nats.isClosed() || nats.publish('$JS.API.CONSUMER.MSG.NEXT.bare.reader', pull, { reply });
  const timer = setInterval(read, READ_EVERY_MS);
  void nats.closed().then(() => clearInterval(timer));
  return nats;
}
