import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { CLI, until } from '../support/index.js';

/** Runs `tidemark` on a pseudo-terminal, which `script` provides. The arguments must be plain words. */
export function onTerminal(args: string[]) {
  const command = [process.execPath, CLI, ...args];
  const line = `exec ${command.map((word) => `'${word}'`).join(' ')}`;
  const usage = process.platform === 'darwin' ? ['-q', '/dev/null', ...command] : ['-qec', line, '/dev/null'];
  const child = spawn('script', usage, { env: { PATH: process.env.PATH } });
  let screen = '';
  child.stdout.setEncoding('utf8').on('data', (text: string) => (screen += text));
  return {
    screen: () => screen,
    shows: (pattern: RegExp) => until(() => pattern.test(screen), 45_000, `${pattern} on the terminal`),
    type: (keys: string) => child.stdin.write(keys),
    exitCode: once(child, 'close').then(([code]) => code as number),
    stop: () => child.kill(),
  };
}
