import type { Signals, TaskLog } from '#log';
import type { Logger } from '#platform';
import type { Actor } from '#task';
import type { HostedAgent } from './agent-definition.js';

/** What every turn of one agent shares, on one worker. */
export interface AgentContext {
  agent: HostedAgent;
  log: TaskLog;
  signals: Signals;
  logger: Logger;
  actor: Actor;
  leaseMs: number;
  /** Aborts when the worker takes no new work. */
  stopping: AbortSignal;
  /** Aborts when the worker gives up on what it could not store. */
  closing: AbortSignal;
}
