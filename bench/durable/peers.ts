import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { Pool } from 'undici';
import { LOOPBACK, RecordedProcess, reservePort } from '#support/local-stores';
import {
  CliProcess,
  NODE_FLAGS,
  plainEnvironment,
  REPOSITORY,
  run,
  scratchDir,
  until,
} from '../../test/support/index.js';
import { startSyncedPostgres } from '../tidemark.js';
import { atDistance } from './distance.js';
import type { Engine, Job } from './job.js';

const PEERS = join(REPOSITORY, 'bench/peers');
const RESTATE = join(
  PEERS,
  `node_modules/@restatedev/restate-server-${process.platform}-${process.arch}/bin/restate-server`,
);

/** Restate's server is an optional package, which a run without Restate leaves out. */
async function install(withRestate: boolean): Promise<void> {
  if (existsSync(withRestate ? RESTATE : join(PEERS, 'node_modules/@dbos-inc/dbos-sdk'))) return;
  console.error('Installing the peers into bench/peers.');
  const only = withRestate ? [] : ['--omit=optional'];
  // Restate's only install script reports the installation to its makers.
  await run('npm', ['ci', '--ignore-scripts', '--no-audit', '--no-fund', ...only], { cwd: PEERS });
}

async function startProgram(file: string, env: Record<string, string>) {
  const port = await reservePort();
  const program = await CliProcess.start([], {
    executable: join(PEERS, file),
    nodeFlags: NODE_FLAGS,
    cwd: PEERS,
    env: { PORT: String(port), NODE_ENV: 'production', ...env },
  });
  await program.printed(/listening/);
  return { url: `http://${LOOPBACK}:${port}`, process: program.process };
}

/** Each request has a key, as each of Tidemark's has a message id: a retry would not run it twice. */
function clientOf(origin: string, path: string) {
  const pool = new Pool(origin);
  async function perform(job: Job): Promise<number> {
    const headers = { 'content-type': 'application/json', 'idempotency-key': randomUUID() };
    const { statusCode, body } = await pool.request({
      method: 'POST',
      path,
      headers,
      body: JSON.stringify(job),
    });
    const text = await body.text();
    if (statusCode !== 200) throw new Error(`${origin} answered ${statusCode}: ${text}`);
    return Number(text);
  }
  return { perform, close: () => pool.destroy() };
}

export async function startDbos(roundTripMs: number): Promise<Engine> {
  await install(false);
  const postgres = await startSyncedPostgres();
  const app = await startProgram('dbos-app.js', {
    DATABASE_URL: await atDistance(postgres.url, roundTripMs),
  });
  const { perform, close } = clientOf(app.url, '/');
  return {
    perform,
    processes: { app: app.process.pid, Postgres: postgres.pid },
    async stop() {
      await close();
      await app.process.end('SIGKILL');
      await postgres.stop();
    },
  };
}

/**
 * One node with its defaults, which sync its log before anything is acknowledged. Its telemetry is off, but no setting
 * stops it from asking GitHub for its latest version as it starts. It runs as well with no network.
 */
export async function startRestate(roundTripMs: number): Promise<Engine> {
  await install(true);
  const service = await startProgram('restate-service.js', { RESTATE_LOGGING: 'WARN' });
  const [node, ingress, admin] = [await reservePort(), await reservePort(), await reservePort()];
  const folder = scratchDir('restate');
  const server = await RecordedProcess.spawn(
    RESTATE,
    ['--no-logo', '--listen-mode', 'tcp', '--bind-ip', LOOPBACK, '--advertised-host', LOOPBACK],
    join(folder, 'server.pid'),
    {
      cwd: folder,
      stdio: ['ignore', 'ignore', 'inherit'],
      env: {
        ...plainEnvironment(),
        RESTATE_DISABLE_TELEMETRY: 'true',
        RESTATE_LOG_FILTER: 'error',
        RESTATE_BIND_ADDRESS: `${LOOPBACK}:${node}`,
        RESTATE_INGRESS__BIND_ADDRESS: `${LOOPBACK}:${ingress}`,
        RESTATE_ADMIN__BIND_ADDRESS: `${LOOPBACK}:${admin}`,
      },
    },
  );
  const body = JSON.stringify({ uri: await atDistance(service.url, roundTripMs) });
  const register = { method: 'POST', headers: { 'content-type': 'application/json' }, body };
  const { perform, close } = clientOf(`http://${LOOPBACK}:${ingress}`, '/bench/run');
  const succeeds = (trying: Promise<boolean>) => trying.catch(() => false);
  await until(
    () => succeeds(fetch(`http://${LOOPBACK}:${admin}/deployments`, register).then(({ ok }) => ok)),
    120_000,
    'Restate to accept the service',
  );
  await until(() => succeeds(perform({ seed: 1 }).then(Boolean)), 120_000, 'Restate to serve');
  return {
    perform,
    processes: { server: server.pid, service: service.process.pid },
    async stop() {
      await close();
      await Promise.all([server.end('SIGKILL'), service.process.end('SIGKILL')]);
    },
  };
}
