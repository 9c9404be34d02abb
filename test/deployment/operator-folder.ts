import { createHash, randomUUID } from 'node:crypto';
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { parseEnv } from 'node:util';
import { REPOSITORY, run, scratchDir } from '../support/index.js';

/** A copy of docker/ with the two files that an operator adds. */
export async function operatorFolder() {
  const folder = join(scratchDir('operator'), 'docker');
  const filter = (path: string) => !['.env', 'api-keys.json'].includes(basename(path));
  cpSync(join(REPOSITORY, 'docker'), folder, { recursive: true, filter });
  await run(join(folder, 'make-env.sh'), []);
  const key = randomUUID();
  const sha256 = createHash('sha256').update(key).digest('hex');
  writeFileSync(join(folder, 'api-keys.json'), JSON.stringify([{ subject: 'tester', sha256 }]));
  return { folder, key, env: parseEnv(readFileSync(join(folder, '.env'), 'utf8')) as NodeJS.Dict<string> };
}
