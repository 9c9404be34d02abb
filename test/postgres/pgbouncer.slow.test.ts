import { chmodSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { ensureProgram, findOnPath, RecordedProcess, reservePort } from '#support/local-stores';
import { scripted } from '../protocol/support/agent.js';
import {
  freshDatabase,
  query,
  rpcResult,
  scratchDir,
  startStack,
  until,
  userMessage,
} from '../support/index.js';

/** In transaction mode, with fewer sessions than clients, and handing them out in turn. */
async function startPgBouncer(databaseUrl: string): Promise<string> {
  const program = ensureProgram({
    name: 'PgBouncer',
    find: () => findOnPath('pgbouncer'),
    apt: 'pgbouncer',
    brew: 'pgbouncer',
    website: 'https://www.pgbouncer.org/install.html',
  });
  const { port, username, password, pathname } = new URL(databaseUrl);
  const listenPort = await reservePort();
  // It refuses to run as root, and another account cannot enter the run's scratch folder.
  const folder = mkdtempSync(join(tmpdir(), 'tidemark-pgbouncer-'));
  chmodSync(folder, 0o755);
  writeFileSync(join(folder, 'users'), `"${username}" "${password}"\n`);
  const settings = {
    listen_addr: '127.0.0.1',
    listen_port: listenPort,
    unix_socket_dir: '',
    auth_type: 'scram-sha-256',
    auth_file: join(folder, 'users'),
    pool_mode: 'transaction',
    default_pool_size: 3,
    server_round_robin: 1,
  };
  const lines = Object.entries(settings).map((pair) => pair.join(' = '));
  writeFileSync(
    join(folder, 'ini'),
    ['[databases]', `* = host=127.0.0.1 port=${port}`, '[pgbouncer]', ...lines, ''].join('\n'),
  );
  const args = [...(process.getuid?.() === 0 ? ['--user', 'nobody'] : []), join(folder, 'ini')];
  const bouncer = await RecordedProcess.spawn(program, args, join(scratchDir(), 'pgbouncer.pid'), {
    stdio: 'ignore',
  });
  onTestFinished(() => bouncer.end('SIGKILL').then(() => rmSync(folder, { recursive: true })));
  const url = `postgres://${username}:${password}@127.0.0.1:${listenPort}${pathname}`;
  await until(() => query(url, 'SELECT 1'));
  return url;
}

test('edges, projectors and commands work through PgBouncer in transaction mode, and leave nothing in its sessions', async () => {
  const database = await freshDatabase();
  onTestFinished(() => database.drop());
  const pooled = await startPgBouncer(database.url);
  const stack = await startStack({
    agents: [scripted],
    edges: 2,
    projectors: 2,
    inProcess: true,
    env: { DATABASE_URL: pooled },
  });
  onTestFinished(() => stack.stop());

  const sendAndList = async (_: unknown, index: number) => {
    const url = stack.agentUrl('scripted', index % 2);
    const { task } = await rpcResult(url, 'SendMessage', { message: userMessage('hello') });
    const listed = await rpcResult(url, 'ListTasks', { pageSize: 100 });
    expect(listed.tasks.length).toBe(listed.totalSize);
    expect(await rpcResult(url, 'GetTask', { id: task.id })).toEqual(task);
  };
  const [rebuilt] = await Promise.all([stack.cli(['rebuild']), ...Array.from({ length: 40 }, sendAndList)]);
  expect(rebuilt).toMatchObject({ code: 0, stdout: expect.stringContaining('switched over') });
  expect(await stack.cli(['rebuild', '--check'])).toMatchObject({
    stdout: expect.stringContaining('no drift in 40 tasks'),
  });

  const left = `SELECT current_setting('enable_seqscan') AS seqscan, current_setting('lock_timeout') AS locks,
    (SELECT count(*)::int FROM pg_prepared_statements) AS prepared`;
  for (let turn = 0; turn < 6; turn += 1)
    expect(await query(pooled, left)).toEqual([{ seqscan: 'on', locks: '0', prepared: 0 }]);
});
