import { resolve } from 'node:path';
import type { Client } from '@a2a-js/sdk/client';
import { reservePort, type NatsOptions, type Server } from '#support/local-stores';
import { sdkClient, type SdkClientOptions } from './a2a.js';
import { runCli, type CliOptions, type Environment } from './cli.js';
import { releasedCli } from './released.js';
import { RoleInProcess } from './role-in-process.js';
import { RoleProcess } from './role-process.js';
import type { Role, RoleName } from './role.js';
import { REPOSITORY } from './scratch.js';
import { freshDatabase, startTestNats, startTestPostgres, type TestDatabase } from './stores.js';
import { until } from './until.js';

/** A module's path from the repository's root, or an agent object, which makes its worker run in process. */
type Agent = string | object;

export interface RoleOptions {
  /** Added after the stack's own arguments for the role. */
  args?: string[];
  env?: Environment;
  inProcess?: boolean;
  /** Runs the released version of the role, always as a process. */
  released?: boolean;
  /** For a worker, in place of the stack's agents. */
  agents?: Agent[];
  /** False returns without waiting for the role to be ready; `role.ready()` waits later. */
  wait?: boolean;
}

export interface StackOptions extends Partial<Record<`${RoleName}Args`, string[]>> {
  agents?: Agent[];
  /** One by default. */
  edges?: number;
  /** One by default, if there are agents. */
  workers?: number;
  /** One by default. */
  projectors?: number;
  /** None by default. */
  notifiers?: number;
  env?: Environment;
  /** Runs every role, or the listed ones, in the test's own process. */
  inProcess?: boolean | RoleName[];
  /** Roles that run in their released version, unless `add` says otherwise. */
  released?: RoleName[];
  /** Options for the stack's own nats-server. */
  nats?: Partial<NatsOptions>;
  /** A broker that the test started and stops itself, such as a cluster, in place of the stack's own. */
  natsUrl?: string;
  /** A Postgres of the stack's own, for a test that kills or pauses it. */
  privatePostgres?: boolean;
}

/** A throwaway deployment: a broker, an empty database and any number of each role. */
export class Stack {
  private readonly roles: Role[] = [];

  constructor(
    private readonly options: StackOptions,
    private readonly ownNats: Server | undefined,
    private readonly ownPostgres: Server | undefined,
    private readonly database: TestDatabase,
  ) {}

  get nats(): Server {
    return this.ownNats ?? lacks('nats-server of its own, since it was given natsUrl');
  }
  get postgres(): Server {
    return this.ownPostgres ?? lacks('Postgres of its own: start it with privatePostgres: true');
  }
  get natsUrl(): string {
    return this.options.natsUrl ?? this.nats.url;
  }
  get databaseUrl(): string {
    return this.database.url;
  }
  /** What every role and command of this stack runs with. */
  get env(): Environment {
    return { NATS_URL: this.natsUrl, DATABASE_URL: this.databaseUrl, ...this.options.env };
  }

  get edges(): Role[] {
    return this.all('edge');
  }
  get workers(): Role[] {
    return this.all('worker');
  }
  get projectors(): Role[] {
    return this.all('projector');
  }
  get notifiers(): Role[] {
    return this.all('notifier');
  }

  edge(index = 0): Role {
    return this.edges[index] ?? lacks(`edge ${index}`);
  }
  worker(index = 0): Role {
    return this.workers[index] ?? lacks(`worker ${index}`);
  }
  projector(index = 0): Role {
    return this.projectors[index] ?? lacks(`projector ${index}`);
  }
  notifier(index = 0): Role {
    return this.notifiers[index] ?? lacks(`notifier ${index}`);
  }

  /** An agent's base URL on one edge. */
  agentUrl(agentId: string, edge = 0): string {
    return `${this.edge(edge).url}/agents/${agentId}`;
  }

  /** The official SDK's client for an agent, on one edge. */
  client(agentId: string, options: SdkClientOptions & { edge?: number } = {}): Promise<Client> {
    return sdkClient(this.agentUrl(agentId, options.edge), options);
  }

  /** Runs a `tidemark` command on this stack's stores. */
  cli(args: string[], options: CliOptions = {}) {
    return runCli(args, { ...options, env: { ...this.env, ...options.env } });
  }

  async add(name: RoleName, options: RoleOptions = {}): Promise<Role> {
    const agents = name === 'worker' ? (options.agents ?? this.options.agents ?? []) : [];
    const modules = agents.filter((agent) => typeof agent === 'string');
    const definitions = agents.filter((agent) => typeof agent !== 'string');
    const args = [
      // Not port 0: the system could give that port to someone else while the edge restarts.
      ...(name === 'edge' ? ['--port', String(await reservePort())] : []),
      ...modules.flatMap((module) => ['--agent', resolve(REPOSITORY, module)]),
      ...(this.options[`${name}Args`] ?? []),
      ...(options.args ?? []),
    ];
    const released = options.released ?? this.options.released?.includes(name);
    const launch = {
      name,
      args,
      env: { ...this.env, ...options.env },
      executable: released ? releasedCli() : undefined,
    };
    const { inProcess = false } = this.options;
    const here = options.inProcess ?? (Array.isArray(inProcess) ? inProcess.includes(name) : inProcess);
    const role =
      (here && !released) || definitions.length > 0
        ? new RoleInProcess(launch, definitions)
        : await RoleProcess.spawn(launch);
    this.roles.push(role);
    if (options.wait !== false) await role.ready();
    return role;
  }

  /** Waits until every running edge serves an agent's card: edges hear of an agent just after its worker is ready. */
  async serves(agentId: string): Promise<void> {
    for (const edge of this.edges.filter(({ running }) => running)) {
      const card = `${edge.url}/agents/${agentId}/.well-known/agent-card.json`;
      await until(async () => (await fetch(card, { method: 'HEAD' })).ok, 15_000, card);
    }
  }

  /** Ends everything. Processes are killed, not drained: a test of draining stops its role itself. */
  async stop(): Promise<void> {
    const ending = this.roles.map((role) => (role instanceof RoleProcess ? role.kill() : role.stop()));
    // A role in this process may need its stores to stop.
    this.ownNats?.resume();
    this.ownPostgres?.resume();
    try {
      await Promise.all(ending);
    } finally {
      await Promise.all([this.ownNats?.kill(), this.database.drop()]);
    }
  }

  private all(name: RoleName): Role[] {
    return this.roles.filter((role) => role.name === name);
  }
}

function lacks(what: string): never {
  throw new Error(`this stack has no ${what}`);
}

/** Resolves when every role is ready, and every edge serves the workers' agents. */
export async function startStack(options: StackOptions = {}): Promise<Stack> {
  const [nats, postgres, shared] = await Promise.all([
    options.natsUrl ? undefined : startTestNats(options.nats),
    options.privatePostgres ? startTestPostgres() : undefined,
    options.privatePostgres ? undefined : freshDatabase(),
  ]);
  const database = postgres
    ? { url: postgres.url, drop: () => postgres.stop() }
    : (shared ?? lacks('database'));
  const stack = new Stack(options, nats, postgres, database);

  const { edges = 1, workers = options.agents?.length ? 1 : 0, projectors = 1, notifiers = 0 } = options;
  const counts = { edge: edges, worker: workers, projector: projectors, notifier: notifiers };
  const names = Object.entries(counts).flatMap(([name, count]) =>
    Array<RoleName>(count).fill(name as RoleName),
  );
  // Every start settles before a failure is reported, so that none comes up after the stack has stopped.
  const starts = await Promise.allSettled(names.map((name) => stack.add(name)));
  try {
    for (const start of starts) if (start.status === 'rejected') throw start.reason;
    for (const id of new Set(stack.workers.flatMap(({ agents }) => agents))) await stack.serves(id);
    return stack;
  } catch (error) {
    await stack.stop();
    throw error;
  }
}
