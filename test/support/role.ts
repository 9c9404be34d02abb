import type { Environment } from './cli.js';

export type RoleName = 'edge' | 'worker' | 'projector' | 'notifier';

export interface RoleLaunch {
  name: RoleName;
  args: string[];
  env: Environment;
  /** Another build of the `tidemark` command. */
  executable?: string;
}

export interface LogLine {
  msg?: string;
  [field: string]: unknown;
}

/** One running role. One that runs in the test's own process has no pid or logs, and cannot be killed or paused. */
export interface Role {
  readonly name: RoleName;
  readonly pid: number;
  readonly running: boolean;
  /** An edge's address, which a restart keeps. */
  readonly url: string;
  readonly grpcPort: number | undefined;
  readonly opsPort: number | undefined;
  /** The ids of a worker's agents. */
  readonly agents: string[];
  /** Its JSON log lines, across restarts. */
  readonly logs: LogLine[];
  /** All that it printed, across restarts. */
  readonly output: string;
  /** Resolves with the current process's exit code or signal. */
  readonly exited: Promise<number | NodeJS.Signals>;
  /** Resolves once it has logged that it is ready. */
  ready(): Promise<void>;
  /** SIGTERM, and waits for it to drain. */
  stop(): Promise<void>;
  kill(): Promise<void>;
  pause(): void;
  resume(): void;
  /** Starts it again with the same settings, after `stop()` if it still runs. */
  restart(): Promise<void>;
}
