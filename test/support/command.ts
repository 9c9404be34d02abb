import { execFile, type ExecFileOptions } from 'node:child_process';
import { promisify } from 'node:util';

/** A new terminal's environment: without the developer's settings, and without what npm and vitest add. */
export function plainEnvironment(): NodeJS.ProcessEnv {
  const added =
    /^(TIDEMARK_(?!NATS_SERVER$)|NATS_URL$|DATABASE_URL$|OTEL_|NODE_ENV$|VITEST|npm_(?!config_)|npm_config_local_prefix$|INIT_CWD$)/;
  const kept = Object.entries(process.env).filter(([name]) => !added.test(name));
  const PATH = process.env.PATH?.split(':').filter((folder) => !folder.endsWith('node_modules/.bin'));
  return { ...Object.fromEntries(kept), PATH: PATH?.join(':') };
}

/** Runs a program to its end and gives its standard output. A failure's message holds all that it printed. */
export async function run(program: string, args: string[], options: ExecFileOptions = {}): Promise<string> {
  const env = { ...plainEnvironment(), ...options.env };
  const settings = { maxBuffer: 2 ** 26, ...options, env, encoding: 'utf8' as const };
  const { stdout } = await promisify(execFile)(program, args, settings).catch((error) => {
    throw new Error(`${error.message}\n${error.stdout}`);
  });
  return stdout;
}
