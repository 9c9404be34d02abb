import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { init } from './init.js';
import { PACKAGE_ROOT } from './own-package.js';

vi.spyOn(console, 'log').mockImplementation(() => {});

function folderWith(files: Record<string, string>) {
  const folder = mkdtempSync(join(tmpdir(), 'tidemark-init-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  for (const [file, text] of Object.entries(files)) writeFileSync(join(folder, file), text);
  return { folder, read: (file: string) => readFileSync(join(folder, file), 'utf8') };
}

test('a new folder gets a package of ES modules that depends on this copy of Tidemark', () => {
  const { folder, read } = folderWith({});
  init(join(folder, 'new'));
  expect(JSON.parse(read('new/package.json'))).toMatchObject({
    type: 'module',
    scripts: { test: 'tsx --test agent.test.ts' },
    dependencies: { tidemark: `file:${PACKAGE_ROOT}` },
  });
});

test('an existing package keeps its module system, scripts, versions and files', () => {
  const manifest = {
    name: 'shop',
    scripts: { test: 'jest' },
    devDependencies: { typescript: '5', tidemark: '1' },
  };
  const { folder, read } = folderWith({
    'package.json': `\uFEFF${JSON.stringify(manifest)}\r\n`,
    'tsconfig.json': '{}',
  });
  init(folder);
  const written = JSON.parse(read('package.json'));
  expect(written).toMatchObject(manifest);
  expect([written.type, written.dependencies]).toEqual([undefined, {}]);
  expect(read('tsconfig.json')).toBe('{}');
  expect(read('agent.test.mts')).toContain("from './agent.mjs'");
});

test.each([
  ['agent.js', /agent.js exists/],
  ['package.json', /package.json cannot be read/],
])('nothing is written beside a %s that is in the way', (file, message) => {
  const { folder } = folderWith({ [file]: 'mine' });
  expect(() => init(folder)).toThrow(message);
  expect(readdirSync(folder)).toEqual([file]);
});
