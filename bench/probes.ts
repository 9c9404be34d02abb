import { mkdirSync, writeFileSync } from 'node:fs';
import type { Profiler } from 'node:inspector';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { Client } from 'undici';
import { scratchDir, type Role } from '../test/support/index.js';
import { compiled } from '../test/chaos/compiled.js';

const sockets = scratchDir('probes');

/** The environment of a role that the functions below can ask. */
export function probedEnvironment() {
  const probe = pathToFileURL(compiled('bench/probe-server')).href;
  return { BENCH_PROBES: sockets, NODE_OPTIONS: `--expose-gc --import ${probe}` };
}

async function ask<Answer>(role: Role, path: string): Promise<Answer> {
  const client = new Client('http://localhost', { socketPath: join(sockets, `${role.pid}.sock`) });
  try {
    return (await (await client.request({ method: 'GET', path })).body.json()) as Answer;
  } finally {
    await client.close();
  }
}

/** Its memory just after a full collection. */
export const collectedMemory = (role: Role) => ask<NodeJS.MemoryUsage>(role, '/memory');

/** Writes `<name>-<role>.cpuprofile` for each role, in the format of `node --cpu-prof`, and prints where time went. */
export async function profiled<Result>(
  roles: Role[],
  folder: string,
  name: string,
  work: () => Promise<Result>,
): Promise<Result> {
  await Promise.all(roles.map((role) => ask(role, '/start')));
  const result = await work();
  const profiles = await Promise.all(roles.map((role) => ask<Profiler.Profile>(role, '/stop')));
  mkdirSync(folder, { recursive: true });
  for (const [index, profile] of profiles.entries()) {
    const file = join(folder, `${name}-${roles[index]?.name}.cpuprofile`);
    writeFileSync(file, JSON.stringify(profile));
    console.error(`${file}\n${hottest(profile).join('\n')}`);
  }
  return result;
}

function hottest({ nodes }: Profiler.Profile): string[] {
  const hits = new Map<string, number>();
  let total = 0;
  for (const { callFrame, hitCount = 0 } of nodes) {
    const file = callFrame.url.replace(/.*\/node_modules\/|.*\/dist\//, '');
    const name = `${callFrame.functionName || '(anonymous)'} ${file && `${file}:${callFrame.lineNumber + 1}`}`;
    hits.set(name, (hits.get(name) ?? 0) + hitCount);
    total += hitCount;
  }
  return [...hits]
    .sort(([, a], [, b]) => b - a)
    .slice(0, 12)
    .map(([name, count]) => `${((100 * count) / total).toFixed(1).padStart(7)}% ${name}`);
}
