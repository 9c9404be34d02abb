import { Command } from 'commander';
import { addFlags, readSettings } from '#support/settings';
import type { Role, RoleLaunch } from './role.js';

interface Started {
  stop(): Promise<void>;
  url?: string;
  grpcPort?: number;
  opsPort?: number;
  agents?: string[];
}

type Schema = Parameters<typeof readSettings>[0];
type Start = (settings: unknown, definitions?: object[]) => Promise<Started>;

/** Reads the same flags and variables as the command line does, so a test moves between the two ways unchanged. */
async function start({ name, args, env }: RoleLaunch, definitions: object[]): Promise<Started> {
  const settingsModule = (await import(/* @vite-ignore */ `#settings/${name}`)) as Record<string, Schema>;
  const appModule = (await import(/* @vite-ignore */ `#apps/${name}`)) as Record<string, Start>;
  const schema = settingsModule[`${name}Settings`];
  const startRole = appModule[`start${name.charAt(0).toUpperCase()}${name.slice(1)}`];
  if (!schema || !startRole) throw new Error(`apps/${name} exports no settings or no start function`);

  const flags = addFlags(new Command(name).exitOverride(), schema).parse(args, { from: 'user' }).opts();
  const settings = readSettings(schema, flags, {
    // It cannot be killed, so unless a test asks for a drain it stops at once.
    TIDEMARK_DRAIN_TIME: '0',
    TIDEMARK_LOG_LEVEL: process.env.TEST_LOG ?? 'silent',
    ...env,
  });
  return name === 'worker' ? startRole(settings, definitions) : startRole(settings);
}

/** A role inside the test's process, from source. It saves the start of a process. */
export class RoleInProcess implements Role {
  private started?: Started;
  private starting: Promise<void>;
  running = false;

  constructor(
    private readonly launch: RoleLaunch,
    private readonly definitions: object[],
  ) {
    this.starting = this.start();
  }

  get name() {
    return this.launch.name;
  }
  get grpcPort() {
    return this.started?.grpcPort;
  }
  get opsPort() {
    return this.started?.opsPort;
  }
  get agents() {
    return this.started?.agents ?? [];
  }

  get url(): string {
    if (!this.started?.url) throw new Error(`this ${this.name} has announced no URL`);
    return this.started.url;
  }

  ready(): Promise<void> {
    return this.starting;
  }

  async stop(): Promise<void> {
    if (!this.running) return;
    this.running = false;
    await this.started?.stop();
  }

  async restart(): Promise<void> {
    await this.stop();
    await (this.starting = this.start());
  }

  get pid(): never {
    return this.needsProcess('pid');
  }
  get logs(): never {
    return this.needsProcess('logs');
  }
  get output(): never {
    return this.needsProcess('output');
  }
  get exited(): never {
    return this.needsProcess('exited');
  }
  kill(): never {
    return this.needsProcess('kill()');
  }
  pause(): never {
    return this.needsProcess('pause()');
  }
  resume(): never {
    return this.needsProcess('resume()');
  }

  private async start(): Promise<void> {
    this.started = await start(this.launch, this.definitions);
    this.running = true;
  }

  private needsProcess(what: string): never {
    throw new Error(`${what} needs a process: add this ${this.name} with inProcess: false`);
  }
}
