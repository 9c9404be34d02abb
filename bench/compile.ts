import { join } from 'node:path';
import { buildSync } from 'esbuild';
import { CACHE, REPOSITORY } from '../test/support/index.js';

/** Turns one of the benchmark's modules into plain JavaScript, so that no measured process carries a loader. */
export function compiled(name: string): string {
  const outfile = join(CACHE, 'bench', `${name}.mjs`);
  const entryPoints = [join(REPOSITORY, 'bench', `${name}.ts`)];
  buildSync({ entryPoints, outfile, bundle: true, packages: 'external', format: 'esm', platform: 'node' });
  return outfile;
}
