import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { scratchDir, startStack, until, type Stack } from '../support/index.js';
import { callerOf } from './shop.js';

const folder = scratchDir('check');
const effect = join(folder, 'a step ran');

/** With `effects`, any step that runs leaves a file. */
function moduleOf(name: string, step: string, effects = false): string {
  const file = join(folder, `${name}.mjs`);
  const work = effects ? `() => writeFileSync(${JSON.stringify(effect)}, '')` : '() => {}';
  writeFileSync(
    file,
    `import { writeFileSync } from 'node:fs';
    export default { id: 'shop', card: { name: 'Shop', description: '' }, async run(task) {
      await task.step('quote', ${work});
      if (task.text === 'done') return;
      if (task.text === 'busy') await task.step('pack', async () => {
        await task.step('box', ${work});
        await new Promise(() => {});
      });
      await task.step('${step}', ${work});
      await task.callbackUrl('paid');
      await task.waitFor('paid');
      await task.step('ship', ${work});
    } };`,
  );
  return file;
}

let stack: Stack;
let waiting: string;
let busy: string;
const { post, ended, events } = callerOf(() => stack);

beforeAll(async () => {
  stack = await startStack({
    agents: [moduleOf('running', 'charge')],
    inProcess: true,
    workerArgs: ['--drain-time', '0'],
  });
  [waiting, busy] = await Promise.all([post('wait'), post('busy'), post('done').then(ended)]);
  await until(async () => (await events(waiting)).at(-1).type === 'released', 15_000);
});
afterAll(() => stack.stop());

test('check lists the tasks that new code would not follow, runs no step and writes nothing', async () => {
  const before = await Promise.all([waiting, busy].map(events));
  const [same, renamed] = await Promise.all([
    stack.cli(['check', '--agent', moduleOf('same', 'charge', true)]),
    stack.cli(['check', '--agent', moduleOf('renamed', 'charge-card', true)]),
  ]);
  expect([same.code, same.stdout]).toEqual([
    0,
    `${busy}  build 1.0.0  Not checked inside pack#1, which would have to run.\nshop: 0 of 2 unfinished tasks would diverge.\n`,
  ]);
  expect(renamed.code).toBe(1);
  expect(renamed.stdout).toContain(
    `${waiting}  build 1.0.0  The log has the step charge#1 next, and the code reached the step charge-card#1.`,
  );
  expect(existsSync(effect)).toBe(false);
  expect(await Promise.all([waiting, busy].map(events))).toEqual(before);
});
