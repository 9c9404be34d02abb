import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, it } from 'vitest';
import { REPOSITORY } from './support/scratch.js';

const read = (path) => readFileSync(join(REPOSITORY, path), 'utf8');
const manual = readdirSync(join(REPOSITORY, 'docs'))
  .filter((file) => file.endsWith('.md'))
  .map((file) => `docs/${file}`);
const pages = ['README.md', ...manual];

const anchorsOf = (page) =>
  [...read(page).matchAll(/^#+ (.*)$/gm)].map(([, title]) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

it('every link in the docs leads to a file and a heading', () => {
  const broken = pages.flatMap((page) =>
    [...read(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)].flatMap(([link, path, anchor]) => {
      const target = path ? join(dirname(page), path) : page;
      const leads = existsSync(join(REPOSITORY, target)) && (!anchor || anchorsOf(target).includes(anchor));
      return leads ? [] : `${page}: ${link}`;
    }),
  );
  expect(broken).toEqual([]);
});

it('the README lists every page', () => {
  expect(manual.filter((page) => !read('README.md').includes(`(${page})`))).toEqual([]);
});

it('code that names its file is in that file', () => {
  const bare = (code) => code.replace(/\s+/g, ' ').trim();
  const quoted = pages.flatMap((page) => [...read(page).matchAll(/```ts\n\/\/ (\S+)\n([^]*?)```/g)]);
  expect(quoted.length).toBeGreaterThan(0);
  for (const [, file, code] of quoted) expect(bare(read(file))).toContain(bare(code));
});
