import { join } from 'node:path';
import { buildSync } from 'esbuild';
import { CACHE, REPOSITORY } from '../support/scratch.js';

/**
 * Turns a module, named from the repository's root with no extension, into plain JavaScript. The process that loads
 * it then carries no TypeScript loader, which would add to its memory and to the time of each restart.
 */
export function compiled(module: string): string {
  const outfile = join(CACHE, 'modules', `${module}.mjs`);
  const entryPoints = [join(REPOSITORY, `${module}.ts`)];
  buildSync({ entryPoints, outfile, bundle: true, packages: 'external', format: 'esm', platform: 'node' });
  return outfile;
}
