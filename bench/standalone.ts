import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { REPOSITORY } from '../test/support/index.js';
import type { BenchPart, Options } from './part.js';

/** A benchmark that is a program of its own: it prints its figures, and its exit code says whether they will do. */
export function standalone(name: string, argsFor: (options: Options) => string[] = () => []): BenchPart {
  return async (options) => {
    const args = [...process.execArgv, join(REPOSITORY, 'bench', `${name}.ts`), ...argsFor(options)];
    const [code] = (await once(spawn(process.execPath, args, { stdio: 'inherit' }), 'exit')) as unknown[];
    console.log();
    return [{ work: name, measured: 'see above', floor: { text: 'its own checks', met: code === 0 } }];
  };
}
