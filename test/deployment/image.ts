import { cpSync, existsSync, mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { REPOSITORY, run, scratchDir } from '../support/index.js';

/** The image's own folders. In a RUN line they are moved under the stage's root. */
const IMAGE_PATHS = /(?<=\s)\/(opt|node_modules|usr\/local\/bin)\b/g;

/**
 * Follows docker/Dockerfile with a folder for each stage and this machine in place of the base image, and gives
 * the last stage's folder. So a file that is not copied, or a package that is pruned, is missed here too.
 */
export async function buildImage(): Promise<string> {
  const lines = readFileSync(join(REPOSITORY, 'docker/Dockerfile'), 'utf8')
    .replaceAll('\\\n', '')
    .split('\n');
  const stages = new Map<string, string>();
  let root = '';
  let workdir = '/';
  for (const line of lines) {
    const [instruction, ...words] = line.split(/\s+/);
    if (instruction === 'FROM') {
      root = scratchDir('stage');
      workdir = '/';
      stages.set(`--from=${words.at(-1)}`, root);
      mkdirSync(join(root, 'usr/local/bin'), { recursive: true });
    } else if (instruction === 'WORKDIR') {
      workdir = words.join(' ');
      mkdirSync(join(root, workdir), { recursive: true });
    } else if (instruction === 'COPY') {
      const stage = stages.get(words[0] ?? '');
      const target = words.at(-1) ?? '';
      for (const source of words.slice(stage ? 1 : 0, -1)) {
        const to = join(
          root,
          target.startsWith('/') ? '' : workdir,
          target,
          target.endsWith('/') ? source : '',
        );
        cpSync(stage ? join(stage, source) : inContext(source), to, {
          recursive: true,
          verbatimSymlinks: true,
        });
      }
    } else if (instruction === 'RUN') {
      const command = words.join(' ').replace(IMAGE_PATHS, (path) => root + path);
      await run('sh', ['-c', command], { cwd: join(root, workdir) });
    }
  }
  return root;
}

function inContext(source: string): string {
  const allowed = readFileSync(join(REPOSITORY, 'docker/Dockerfile.dockerignore'), 'utf8').split('\n');
  const path = join(REPOSITORY, source);
  if (allowed.includes(`!${source}`) && existsSync(path)) return path;
  throw new Error(`${source} is not in the build's context`);
}
