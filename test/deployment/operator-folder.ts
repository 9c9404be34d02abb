import { cpSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { REPOSITORY, run, scratchDir } from '../support/index.js';

/** A copy of docker/ with the two files that an operator adds. */
export async function operatorFolder(): Promise<string> {
  const folder = join(scratchDir('operator'), 'docker');
  cpSync(join(REPOSITORY, 'docker'), folder, {
    recursive: true,
    filter: (path) => basename(path) !== '.env',
  });
  await run(join(folder, 'make-env.sh'), []);
  writeFileSync(join(folder, 'api-keys.json'), '[]');
  return folder;
}
