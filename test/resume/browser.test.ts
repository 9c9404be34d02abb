import type { IncomingMessage, ServerResponse } from 'node:http';
import { basename, join } from 'node:path';
import { buildSync } from 'esbuild';
import { chromium, type Browser } from 'playwright-core';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { listen } from '../client/listen.js';
import { BreakingProxy } from '../client/proxy.js';
import { during } from '../client/reading.js';
import { REPOSITORY, ensureChromium, until } from '../support/index.js';
import { finished, numbers, startHost, submit, type Host } from './host.js';

let host: Host;
let browser: Browser;
let site: Awaited<ReturnType<typeof listen>>;

/** Serves `/NAME`: a page on another origin than the edge's, with test/client/examples/NAME as the global `example`. */
function servePage({ url = '' }: IncomingMessage, response: ServerResponse) {
  if (!url.endsWith('.ts')) return void response.writeHead(404).end();
  const { outputFiles } = buildSync({
    entryPoints: [join(REPOSITORY, 'test/client/examples', basename(url))],
    conditions: ['tidemark-source'],
    bundle: true,
    write: false,
    globalName: 'example',
  });
  response.setHeader('Content-Type', 'text/html; charset=utf-8');
  response.end(`<output></output><script>${outputFiles[0]!.text}</script>`);
}

beforeAll(async () => {
  site = await listen(servePage);
  [host, browser] = await Promise.all([
    startHost({ edges: 1, edgeArgs: ['--cors-origins', site.url] }),
    chromium.launch({ executablePath: ensureChromium() }),
  ]);
});
afterAll(async () => {
  site?.stop();
  await Promise.all([host?.stack.stop(), browser?.close()]);
});

async function pageWith(example: string) {
  const page = await browser.newPage();
  await page.goto(`${site.url}/${example}`);
  const shows = (text: string) =>
    until(async () => (await page.textContent('output')) === text, 45_000, text);
  return { page, shows };
}

describe.concurrent('in a browser, from another origin', () => {
  it('EventSource resumes by itself, and is told to stop once it has the last event', async (test) => {
    const url = host.stack.agentUrl('puppet');
    const proxy = await during(BreakingProxy.start(url), test.onTestFinished);
    const cue = host.puppet.cue((turn) => turn.chunk('one '));
    const id = await submit(url, cue);
    const { page, shows } = await pageWith('event-source.ts');
    await page.evaluate(`{
      window.ids = [];
      window.source = example.listen('${proxy.url}', '${id}', document.querySelector('output'));
      source.addEventListener('message', (event) => ids.push(Number(event.lastEventId)));
    }`);
    await shows('one ');
    proxy.cut();
    (await host.puppet.turn(cue)).say('Halfway').chunk('two').complete();
    await finished(url, id);

    await page.waitForFunction('source.readyState === EventSource.CLOSED', undefined, { polling: 50 });
    const ids: number[] = await page.evaluate('ids');
    expect([await page.textContent('output'), ids]).toEqual(['one two', numbers(1, ids.length)]);
    expect(proxy.sent).toMatch(new RegExp(`last-event-id: ${ids.length}\r`, 'i'));
  });

  it('the client carries on after a real page refresh', async (test) => {
    const proxy = await during(BreakingProxy.start(host.stack.agentUrl('puppet')), test.onTestFinished);
    const cue = host.puppet.cue((turn) => turn.chunk('one '));
    const { page, shows } = await pageWith('page.ts');
    const start = `void (window.outcome = example.show('${proxy.url}', '${cue}', document.querySelector('output')))`;
    await page.evaluate(start);
    await shows('one ');

    await page.reload();
    const turn = (await host.puppet.turn(cue)).chunk('two ');
    await page.evaluate(start);
    await shows('one two ');
    proxy.cut();
    turn.chunk('three').complete();
    expect(await page.evaluate('outcome')).toMatchObject({ state: 'completed' });
    expect([await page.textContent('output'), host.puppet.turnsOf(cue).length]).toEqual(['one two three', 1]);
  });
});
