import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { REPOSITORY } from './scratch.js';

const dockerfile = readFileSync(join(REPOSITORY, 'docker/Dockerfile'), 'utf8');

/** The image's command, before a container's own arguments. */
export const ENTRY_POINT = JSON.parse(/^ENTRYPOINT (.*)/m.exec(dockerfile)?.[1] ?? '') as string[];

/** What the image gives Node. Roles run with them in tests, and so do the benchmark's peers. */
export const NODE_FLAGS = ENTRY_POINT.slice(1, -1);
