import { isColorSupported, prettyFactory } from 'pino-pretty';
import type { DevSettings } from './settings.js';

export interface LogEntry {
  level?: string;
  msg?: string;
  [field: string]: unknown;
}

const LEVELS = ['debug', 'info', 'warn', 'error', 'fatal', 'silent'];

/** Shows the roles' JSON logs, and dev's own news, one readable line each. */
export class Terminal {
  private readonly format = prettyFactory({
    colorize: isColorSupported && process.stdout.isTTY,
    translateTime: 'SYS:HH:MM:ss',
    ignore: 'pid,role',
    singleLine: true,
    messageFormat: '{role}: {msg}',
  });

  constructor(private readonly level: DevSettings['logLevel']) {}

  log(entry: LogEntry): void {
    if (LEVELS.indexOf(entry.level ?? 'info') < LEVELS.indexOf(this.level)) return;
    process.stdout.write(this.format(entry));
  }

  say(level: 'info' | 'warn' | 'error', msg: string): void {
    this.log({ level, msg, role: 'dev', time: Date.now() });
  }
}

/** A role's own log line. Anything else is an agent's `console.log`, which is shown as it is. */
export function parseLogLine(line: string): LogEntry | undefined {
  try {
    const entry = JSON.parse(line) as LogEntry | null;
    return entry?.role && entry.level && entry.time ? entry : undefined;
  } catch {
    return undefined;
  }
}
