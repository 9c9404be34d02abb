import { CliProcess } from './cli.js';
import { NODE_FLAGS } from './entry-point.js';
import type { LogLine, Role, RoleLaunch } from './role.js';

const DRAIN_WAIT_MS = 60_000;

/** A role as it runs in production: its own process, from the build. */
export class RoleProcess implements Role {
  private readonly earlier: CliProcess[] = [];
  private announced: { url?: string; grpcPort?: number; opsPort?: number; agents?: string[] } = {};

  private constructor(
    private readonly launch: RoleLaunch,
    private cli: CliProcess,
  ) {}

  static async spawn(launch: RoleLaunch): Promise<RoleProcess> {
    return new RoleProcess(launch, await spawnRole(launch));
  }

  get name() {
    return this.launch.name;
  }
  get pid() {
    return this.cli.process.pid;
  }
  get running() {
    return this.cli.process.running;
  }
  get exited() {
    return this.cli.process.exited;
  }
  get grpcPort() {
    return this.announced.grpcPort;
  }
  get opsPort() {
    return this.announced.opsPort;
  }
  get agents() {
    return this.announced.agents ?? [];
  }

  get url(): string {
    if (!this.announced.url) throw new Error(`this ${this.name} has announced no URL`);
    return this.announced.url;
  }

  get output(): string {
    return [...this.earlier, this.cli].map((run) => run.output).join('');
  }

  get logs(): LogLine[] {
    return [...this.earlier, this.cli]
      .flatMap((run) => run.stdout.split('\n').slice(0, -1))
      .filter((line) => line.startsWith('{'))
      .map((line) => JSON.parse(line) as LogLine);
  }

  async ready(): Promise<void> {
    const [line] = await this.cli.printed(/^\{.*"msg":"ready".*\}(?=\n)/m);
    this.announced = JSON.parse(line) as typeof this.announced;
  }

  stop(): Promise<void> {
    return this.cli.process.end('SIGTERM', DRAIN_WAIT_MS);
  }

  kill(): Promise<void> {
    return this.cli.process.end('SIGKILL');
  }

  pause(): void {
    this.cli.process.pause();
  }

  resume(): void {
    this.cli.process.resume();
  }

  async restart(): Promise<void> {
    await this.stop();
    const next = await spawnRole(this.launch);
    this.earlier.push(this.cli);
    this.cli = next;
    await this.ready();
  }
}

const spawnRole = ({ name, args, env, executable }: RoleLaunch) =>
  CliProcess.start([name, ...args], { env, executable, nodeFlags: NODE_FLAGS });
