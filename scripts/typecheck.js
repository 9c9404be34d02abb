import './dependencies.js';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT, run } from './run.js';

for (const project of ['tsconfig.check.json', 'apps/console/tsconfig.json']) {
  if (!existsSync(join(ROOT, project))) continue;
  run(process.execPath, ['node_modules/typescript/bin/tsc', '-p', project, '--noEmit']);
}
