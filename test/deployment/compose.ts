import { readFileSync } from 'node:fs';
import { ENTRY_POINT, run, type Wire } from '../support/index.js';
import { checker } from './checkers.js';
import type { Container } from './local-network.js';

/** The project as Compose itself reads it, which also validates it. */
export async function readCompose(folder: string): Promise<Wire> {
  return JSON.parse(await run(checker('docker-compose'), ['config', '--format', 'json'], { cwd: folder }));
}

export function composeContainers({ services, secrets }: Wire): Container[] {
  return Object.entries<Wire>(services)
    .filter(([host]) => host !== 'postgres')
    .map(([host, service]) => {
      const mounts = [
        ...(service.volumes ?? []).filter((volume: Wire) => volume.type === 'bind'),
        ...(service.secrets ?? []).map(({ source, target }: Wire) => ({
          source: secrets[source].file,
          target,
        })),
      ];
      const [, minutes = 0, seconds] = /^(?:(\d+)m)?(\d+)s$/.exec(service.stop_grace_period ?? '10s') ?? [];
      return {
        host,
        argv: service.image === 'tidemark' ? [...ENTRY_POINT, ...service.command] : service.command,
        env: service.environment ?? {},
        files: Object.fromEntries(mounts.map(({ source, target }) => [target, readFileSync(source, 'utf8')])),
        stopSignal: service.stop_signal ?? 'SIGTERM',
        graceMs: (Number(minutes) * 60 + Number(seconds)) * 1000,
      };
    });
}
