import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { RecordedProcess } from '#support/local-stores';
import { plainEnvironment } from './command.js';
import { CACHE, REPOSITORY, scratchDir } from './scratch.js';
import { until } from './until.js';

export const CLI = join(REPOSITORY, 'dist/apps/cli/src/main.js');

export type Environment = Record<string, string | undefined>;

export interface CliOptions {
  env?: Environment;
  cwd?: string;
  /** Written to its standard input, which is then closed. */
  input?: string;
  /** Another copy of the executable, such as an installed one. */
  executable?: string;
  nodeFlags?: string[];
  /** Gives it a process group of its own, to signal as a terminal does. */
  detached?: boolean;
  /** Another account, which only root can choose. */
  user?: { uid: number; gid: number };
}

/** The built `tidemark` executable, running, with its output captured. */
export class CliProcess {
  stdout = '';
  stderr = '';
  /** Resolves with the exit code or signal, once all output has been read. */
  readonly finished: Promise<number | NodeJS.Signals>;

  private constructor(readonly process: RecordedProcess) {
    process.child.stdout?.setEncoding('utf8').on('data', (text: string) => (this.stdout += text));
    process.child.stderr?.setEncoding('utf8').on('data', (text: string) => (this.stderr += text));
    this.finished = once(process.child, 'close').then(() => process.exited);
  }

  static async start(args: string[], options: CliOptions = {}): Promise<CliProcess> {
    const { executable = CLI, nodeFlags = [], cwd = REPOSITORY, env, input, detached, user } = options;
    if (!existsSync(executable)) throw new Error(`${executable} is missing: run "npm run build" first`);
    const pidFile = join(scratchDir('cli'), 'cli.pid');
    const started = await RecordedProcess.spawn(
      process.execPath,
      [...nodeFlags, executable, ...args],
      pidFile,
      {
        cwd,
        detached,
        ...user,
        // Node 22 and later keep compiled code here between starts.
        env: { ...plainEnvironment(), NODE_COMPILE_CACHE: join(CACHE, 'compiled'), ...env },
        stdio: [input === undefined ? 'ignore' : 'pipe', 'pipe', 'pipe'],
      },
    );
    started.child.stdin?.end(input);
    return new CliProcess(started);
  }

  get output(): string {
    return this.stdout + this.stderr;
  }

  /** Waits for output that matches. Fails at once, with the output, if the process ends without it. */
  async printed(pattern: RegExp, deadlineMs = 60_000): Promise<RegExpExecArray> {
    const settled = until(() => pattern.test(this.output) || !this.process.running, deadlineMs);
    await settled.catch(() => undefined);
    if (!pattern.test(this.output) && !this.process.running) await this.finished;
    const match = pattern.exec(this.output);
    if (match) return match;
    throw new Error(
      `${this.process.child.spawnargs.slice(2).join(' ')} never printed ${pattern}:\n${this.output}`,
    );
  }
}

/** Runs a `tidemark` command to its end. */
export async function runCli(args: string[], options: CliOptions = {}) {
  const cli = await CliProcess.start(args, options);
  const code = await cli.finished;
  return { code, stdout: cli.stdout, stderr: cli.stderr };
}
