import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { accountConfig, platformConfig } from '#features/teams';
import { REPOSITORY, scratchDir, startTestNats } from '../support/index.js';

/** A server with the accounts of accounts.conf. `search` is that team's own file, and billing has no agent. */
export async function startAccounts(search: string, binary?: string) {
  const dataDir = scratchDir('accounts');
  writeFileSync(join(dataDir, 'tidemark.conf'), platformConfig());
  writeFileSync(join(dataDir, 'search.conf'), search);
  writeFileSync(join(dataDir, 'billing.conf'), accountConfig('billing', [], 'TIDEMARK'));
  const config = readFileSync(join(REPOSITORY, 'test/teams/accounts.conf'), 'utf8');
  const nats = await startTestNats({ dataDir, config, binary });
  const urlAs = (user: string) => nats.url.replace('//', `//${user}:${user}-password@`);
  return { nats, dataDir, urlAs };
}
