import { randomInt } from 'node:crypto';
import { openSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { RecordedProcess } from '#support/local-stores';
import { ensureNewestNats, ensureNginx, plainEnvironment, scratchDir } from '../support/index.js';

/** What Compose or Kubernetes would hand to a container runtime. */
export interface Container {
  /** Its name on the network. */
  host: string;
  argv: string[];
  env: Record<string, string>;
  /** The content of each mounted file, by its path in the container. */
  files: Record<string, string>;
  stopSignal: NodeJS.Signals;
  graceMs: number;
}

/**
 * Runs containers' commands as local processes. Each gets a loopback address of its own, so ports stay as they are
 * written. Only host names, `0.0.0.0` and paths are rewritten.
 */
export class LocalNetwork {
  private readonly subnet = `127.${randomInt(1, 255)}.${randomInt(1, 255)}`;
  private readonly running = new Map<string, RecordedProcess>();
  private readonly folders = new Map<string, string>();

  constructor(
    readonly containers: Container[],
    private readonly imageRoot: string,
    private readonly postgresAddress: string,
  ) {}

  addressOf(host: string): string {
    return `${this.subnet}.${this.containers.indexOf(this.container(host)) + 1}`;
  }

  async start(host: string): Promise<void> {
    const { argv, env, files } = this.container(host);
    const dir = this.folderOf(host);
    for (const [path, text] of Object.entries(files))
      writeFileSync(join(dir, basename(path)), this.localised(host, text));
    const [program = '', ...args] = argv.map((word) => this.localised(host, word));
    // Started by root, nginx would switch to a user that cannot enter its folder. Its image never runs as root.
    if (program === 'nginx' && process.getuid?.() === 0) args.push(`${args.pop()} user root;`);
    const variables = Object.entries(env).map(([name, value]) => [name, this.localised(host, value)]);
    const log = openSync(join(dir, 'log'), 'a');
    const started = await RecordedProcess.spawn(this.pathOf(program), args, join(dir, 'container.pid'), {
      cwd: dir,
      env: { PATH: plainEnvironment().PATH, NODE_ENV: 'production', ...Object.fromEntries(variables) },
      stdio: ['ignore', log, log],
    });
    this.running.set(host, started);
  }

  /** As the runtime does: its stop signal, then SIGKILL once its grace is over. Gives how it ended. */
  async stop(host: string, signal = this.container(host).stopSignal) {
    const started = this.running.get(host);
    await started?.end(signal, this.container(host).graceMs);
    return started?.exited;
  }

  async killAll(): Promise<void> {
    await Promise.all(this.containers.map(({ host }) => this.stop(host, 'SIGKILL')));
  }

  logOf(host: string): string {
    return readFileSync(join(this.folderOf(host), 'log'), 'utf8');
  }

  private localised(host: string, text: string): string {
    const dir = this.folderOf(host);
    let local = text
      .replaceAll(/\/(tmp|data)\b/g, `${dir}/$1`)
      .replaceAll(`${dir}/tmp`, dir)
      .replaceAll(/\/(opt|usr\/local\/bin)\/tidemark/g, `${this.imageRoot}$&`)
      .replaceAll('0.0.0.0', this.addressOf(host))
      .replaceAll('@postgres:5432', `@${this.postgresAddress}`);
    for (const path of Object.keys(this.container(host).files))
      local = local.replaceAll(path, join(dir, basename(path)));
    for (const other of this.containers)
      local = local.replaceAll(`${other.host}:`, `${this.addressOf(other.host)}:`);
    return local;
  }

  private pathOf(program: string): string {
    if (program === 'nats-server') return ensureNewestNats();
    return program === 'nginx' ? ensureNginx() : program;
  }

  private folderOf(host: string): string {
    const dir = this.folders.get(host) ?? scratchDir('container');
    this.folders.set(host, dir);
    return dir;
  }

  container(host: string): Container {
    const found = this.containers.find((container) => container.host === host);
    if (!found) throw new Error(`there is no container ${host}`);
    return found;
  }
}
