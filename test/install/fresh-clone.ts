import { cpSync, existsSync } from 'node:fs';
import { join } from 'node:path';
import { REPOSITORY, run, scratchDir } from '../support/index.js';

/** A repository that holds the working tree as it is now, with no dependencies and no build. */
export async function freshClone(): Promise<string> {
  const cwd = scratchDir('clone');
  const listed = await run('git', ['ls-files', '-z', '--cached', '--others', '--exclude-standard'], {
    cwd: REPOSITORY,
  });
  for (const file of listed.split('\0')) {
    if (file && existsSync(join(REPOSITORY, file))) cpSync(join(REPOSITORY, file), join(cwd, file));
  }
  const author = ['-c', 'user.name=test', '-c', 'user.email=test@example.com', '-c', 'commit.gpgsign=false'];
  for (const args of [['init'], ['add', '--all'], [...author, 'commit', '-m', 'Test']])
    await run('git', args, { cwd });
  return cwd;
}
