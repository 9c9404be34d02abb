import { createRequire } from 'node:module';
import { dirname } from 'node:path';

/** The folder of Tidemark's own package.json: a checkout, or an installed copy. */
export const PACKAGE_ROOT = dirname(createRequire(import.meta.url).resolve('tidemark/package.json'));
