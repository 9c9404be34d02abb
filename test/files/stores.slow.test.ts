import { randomBytes } from 'node:crypto';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { gunzipSync } from 'node:zlib';
import { expect, onTestFinished, test } from 'vitest';
import { openObjectStore } from '#stores/objects';
import compress from '../../examples/compress.js';
import { scratchDir, startStack } from '../support/index.js';
import { ensureSeaweedfs, S3_ENVIRONMENT, startSeaweedfs } from '../support/seaweedfs.js';
import { checkContract, keysIn } from './contract.js';

Object.assign(process.env, S3_ENVIRONMENT);

/** Sends a file twice under one message id, gets the agent's, and erases the task. */
async function roundTrip(url: string) {
  const store = await openObjectStore(url);
  onTestFinished(() => store.close());
  await checkContract(store);
  const stack = await startStack({
    agents: [compress],
    inProcess: true,
    env: { ...S3_ENVIRONMENT, TIDEMARK_OBJECT_STORE: url },
  });
  onTestFinished(() => stack.stop());

  const [file, out] = [join(scratchDir(), 'big.bin'), scratchDir()];
  const bytes = randomBytes(18e6);
  writeFileSync(file, bytes);
  const target = ['--url', stack.agentUrl('compress')];
  const send = ['send', ...target, '--file', file, '--message-id', 'once'];
  expect(await stack.cli([...send, '--out', out])).toMatchObject({ code: 0 });
  const id = (await stack.cli([...send, '--detach'])).stdout.trim();
  expect((await stack.cli(['get', id, ...target, '--out', out])).stderr).toMatch('Saved');
  expect(readdirSync(out)).toEqual(['big.bin.gz']);
  expect(gunzipSync(readFileSync(join(out, 'big.bin.gz'))).equals(bytes)).toBe(true);

  expect((await keysIn(store, 'files')).filter((key) => key.endsWith('/data'))).toHaveLength(2);
  expect(await stack.cli(['erase', id, '--reason', 'asked'])).toMatchObject({ code: 0 });
  expect(await keysIn(store, 'files')).toEqual([]);
  return stack;
}

test('a large file goes up, through an agent, down and away, in a folder', async () => {
  await roundTrip(pathToFileURL(scratchDir()).href);
}, 120_000);

test('the same on S3, whose outage gives a retryable error', async ({ skip }) => {
  const program = ensureSeaweedfs();
  if (!program) return skip('It needs SeaweedFS. Install micromamba, or put `weed` on the PATH.');
  const s3 = await startSeaweedfs(program);
  onTestFinished(s3.stop);
  const stack = await roundTrip(s3.url);
  await s3.stop();
  const answer = await fetch(`${stack.agentUrl('compress')}/files`, { method: 'POST', body: 'x' });
  expect([answer.status, answer.headers.get('retry-after')]).toEqual([503, '1']);
}, 300_000);
