import { setTimeout as sleep } from 'node:timers/promises';
import { connect, type JetStreamManager, type NatsConnection } from 'nats';
import pg from 'pg';
import { keyOf, namesOf } from '#stores/log';
import { ensureNewerNats, startTestNats, startTestPostgres } from '../test/support/index.js';
import { Stack, type StackOptions } from '../test/support/stack.js';
import { compiled } from '../test/chaos/compiled.js';
import { LightClient } from './light-client.js';
import type { Options } from './part.js';
import { probedEnvironment, profiled } from './probes.js';
import { AGENT } from './script.js';

export const NAMES = namesOf(AGENT);

/** With Postgres's own default, which the tests turn off. */
export const startSyncedPostgres = () => startTestPostgres({ fsync: 'on' });

/** A broker that syncs each write before it acknowledges it. */
export const syncingNats = () => ({
  binary: ensureNewerNats(),
  config: 'jetstream { store_dir: ".", sync_interval: always }',
});

/** A stream syncs one write at a time, so a busy agent has several. */
export const PARTITIONS = 4;

interface HostOptions extends StackOptions {
  partitions?: number;
  probed?: boolean;
  /** Gives the worker another address for the broker. */
  workersWay?(natsUrl: string): Promise<string>;
}

/** An edge, a worker and a projector as separate processes, on a broker and a Postgres of their own. */
export class Tidemark {
  readonly client: LightClient;
  private partitions = 1;

  private constructor(
    private readonly options: Options,
    readonly stack: Stack,
    private readonly nats: NatsConnection,
    readonly jetStream: JetStreamManager,
    private readonly database: pg.Client,
    private readonly release: () => Promise<void>,
  ) {
    this.client = new LightClient(stack.edge().url);
  }

  static async start(options: Options, more: HostOptions = {}): Promise<Tidemark> {
    const postgres = await startSyncedPostgres();
    const probes = (more.probed ?? options.profile) ? probedEnvironment() : {};
    const server = more.natsUrl ? undefined : await startTestNats(more.nats);
    const settings = { agents: [compiled('bench/executor')], ...more, env: { ...probes, ...more.env } };
    const stack = new Stack(settings, server, postgres, { url: postgres.url, drop: () => postgres.stop() });
    const env = { NATS_URL: (await more.workersWay?.(stack.natsUrl)) ?? stack.natsUrl };
    await Promise.all([stack.add('edge'), stack.add('worker', { env }), stack.add('projector')]);
    await stack.serves(AGENT);
    const nats = await connect({ servers: stack.natsUrl.split(',') });
    const database = new pg.Client(postgres.url);
    await database.connect();
    const host = new Tidemark(options, stack, nats, await nats.jetstreamManager(), database, async () => {
      await Promise.all([nats.close(), database.end()]);
      await stack.stop();
    });
    if (more.partitions) await host.raisePartitions(more.partitions);
    return host;
  }

  static async with<Result>(
    options: Options,
    more: Parameters<typeof Tidemark.start>[1],
    work: (host: Tidemark) => Promise<Result>,
  ): Promise<Result> {
    const host = await Tidemark.start(options, more);
    try {
      return await work(host);
    } finally {
      await host.stop();
    }
  }

  get roles() {
    return [this.stack.edge(), this.stack.worker(), this.stack.projector()];
  }

  /** Process ids, by name. */
  get processes(): Record<string, number> {
    const roles = Object.fromEntries(this.roles.map(({ name, pid }) => [name, pid]));
    return { ...roles, NATS: this.stack.nats.pid, Postgres: this.stack.postgres.pid };
  }

  async provision(...flags: string[]): Promise<void> {
    const { code, stderr } = await this.stack.cli(['provision', AGENT, '--team', 'bench', ...flags]);
    if (code !== 0) throw new Error(stderr);
  }

  async raisePartitions(count: number): Promise<void> {
    await this.provision('--partitions', `${count}`);
    this.partitions = count;
  }

  async logState(partition = 0) {
    return (await this.jetStream.streams.info(namesOf(keyOf(AGENT, partition)).logStream)).state;
  }

  logStates() {
    return Promise.all(Array.from({ length: this.partitions }, (_, partition) => this.logState(partition)));
  }

  /** The first column of a query's first row. */
  async number(sql: string, values: unknown[] = []): Promise<number> {
    return Number(
      (await this.database.query<unknown[]>({ text: sql, values, rowMode: 'array' })).rows[0]?.[0],
    );
  }

  /** Waits, as ListTasks does, until Postgres has all that the log has now, and gives the milliseconds that took. */
  async projected(): Promise<number> {
    const start = performance.now();
    const end = (await this.logStates()).reduce((sum, { last_seq }) => sum + last_seq, 0);
    for (let partition = 0; partition < this.partitions; partition += 1)
      this.nats.publish(namesOf(keyOf(AGENT, partition)).awaited);
    for (let reached = 0, movedAt = start; ; await sleep(5)) {
      const seq = await this.number("SELECT sum(seq) FROM tm_projections WHERE phase = 'live'");
      if (seq >= end) break;
      if (seq > reached) [reached, movedAt] = [seq, performance.now()];
      if (performance.now() - movedAt > 60_000) throw new Error(`The projector stuck at ${seq} of ${end}.`);
    }
    const waited = performance.now() - start;
    if (await this.number('SELECT count(*) FROM tm_faults')) throw new Error('The projector skipped a task.');
    return waited;
  }

  /** Runs the work, under the profiler if that was asked for. */
  observe<Result>(name: string, work: () => Promise<Result>): Promise<Result> {
    return this.options.profile ? profiled(this.roles, this.options.profile, name, work) : work();
  }

  async stop(): Promise<void> {
    await this.client.close();
    for (const role of this.roles) {
      const troubles = role.logs.filter(({ level }) => level === 'warn' || level === 'error');
      if (troubles.length > 0)
        console.error(`The ${role.name} logged ${troubles.length} troubles, first:`, troubles[0]);
    }
    await this.release();
  }
}
