import { randomUUID } from 'node:crypto';
import { State, textOf, type Task } from '#rules/protocol';
import { compiled } from '../../test/chaos/compiled.js';
import type { Options } from '../part.js';
import { PARTITIONS, syncingNats, Tidemark } from '../tidemark.js';
import { startBareJetStream } from './bare.js';
import { atDistance } from './distance.js';
import type { Engine } from './job.js';
import { startDbos, startRestate } from './peers.js';

/** `roundTripMs` lies between the process that runs the steps and the one that stores them. */
export const ENGINES = {
  restate: { title: 'Restate', start: startRestate },
  dbos: { title: 'DBOS', start: startDbos },
  synced: { title: 'Tidemark', start: startTidemark },
  partitioned: {
    title: `Tidemark, ${PARTITIONS} partitions`,
    start: (roundTripMs, options) => startTidemark(roundTripMs, options, PARTITIONS),
  },
  used: { title: 'JetStream, as used', start: (roundTripMs) => startBareJetStream(roundTripMs, true) },
  jetstream: { title: 'Bare JetStream', start: (roundTripMs) => startBareJetStream(roundTripMs) },
} satisfies Record<string, { title: string; start(roundTripMs: number, options: Options): Promise<Engine> }>;

async function startTidemark(roundTripMs: number, options: Options, partitions?: number): Promise<Engine> {
  const host = await Tidemark.start(options, {
    agents: [compiled('bench/durable/agent')],
    nats: syncingNats(),
    partitions,
    workersWay: (url) => atDistance(url, roundTripMs),
  });
  return {
    async perform(job) {
      const message = { messageId: randomUUID(), role: 'ROLE_USER', parts: [{ text: JSON.stringify(job) }] };
      const { id, status } = (await host.client.call<{ task: Task }>('SendMessage', { message })).task;
      if (status.state !== State.completed) throw new Error(`Task ${id} ended as ${status.state}.`);
      return Number(textOf(status.message?.parts));
    },
    processes: host.processes,
    settled: () => host.projected(),
    observe: (name, work) => host.observe(name, work),
    stop: () => host.stop(),
  };
}
