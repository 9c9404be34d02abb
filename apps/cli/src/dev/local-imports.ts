import { sep } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build, type Plugin } from 'esbuild';

/** Outside node_modules when Tidemark runs from a checkout, but still not the agent's own code. */
const TIDEMARK_LIBS = fileURLToPath(new URL('../../../../libs/', import.meta.url));

/**
 * A module and every file that it imports, directly or not, apart from installed packages. It is read, not run,
 * and errors are left for the worker to report: a file that does not parse is exactly the one to watch.
 */
export async function localImports(module: string): Promise<string[]> {
  const files = new Set([module]);
  const record: Plugin = {
    name: 'record',
    setup(bundler) {
      bundler.onLoad({ filter: /./, namespace: 'file' }, ({ path }) => {
        if (path.includes(`${sep}node_modules${sep}`) || path.startsWith(TIDEMARK_LIBS))
          return { contents: '' };
        files.add(path);
        return undefined;
      });
    },
  };
  await build({
    entryPoints: [module],
    bundle: true,
    write: false,
    platform: 'node',
    format: 'esm',
    logLevel: 'silent',
    plugins: [record],
  }).catch(() => undefined);
  return [...files];
}
