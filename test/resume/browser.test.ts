import { join } from 'node:path';
import { build } from 'esbuild';
import { chromium, type Browser } from 'playwright-core';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { BreakingProxy } from '../client/proxy.js';
import { during } from '../client/reading.js';
import { REPOSITORY, ensureChromium, until } from '../support/index.js';
import { finished, numbers, startHost, submit, type Host } from './host.js';

let host: Host;
let browser: Browser;

beforeAll(async () => {
  [host, browser] = await Promise.all([
    startHost({ edges: 1 }),
    chromium.launch({ executablePath: ensureChromium() }),
  ]);
});
afterAll(() => Promise.all([host?.stack.stop(), browser?.close()]));

/** A page on the proxy's origin, with a module of test/client/examples as the global `example`. */
async function pageWith(example: string, proxy: BreakingProxy) {
  const { outputFiles } = await build({
    entryPoints: [join(REPOSITORY, 'test/client/examples', example)],
    conditions: ['tidemark-source'],
    bundle: true,
    write: false,
    globalName: 'example',
  });
  const page = await browser.newPage();
  const address = new URL('/page', proxy.url).href;
  const body = `<meta charset="utf-8"><output></output><script src="/page.js"></script>`;
  await page.route(address, (route) => route.fulfill({ contentType: 'text/html', body }));
  await page.route(`${address}.js`, (route) =>
    route.fulfill({ contentType: 'text/javascript', body: outputFiles[0]!.text }),
  );
  await page.goto(address);
  const shows = (text: string) =>
    until(async () => (await page.textContent('output')) === text, 45_000, text);
  return { page, shows };
}

describe.concurrent('in a browser', () => {
  it('EventSource resumes by itself, and is told to stop once it has the last event', async (test) => {
    const url = host.stack.agentUrl('puppet');
    const proxy = await during(BreakingProxy.start(url), test.onTestFinished);
    const cue = host.puppet.cue((turn) => turn.chunk('one '));
    const id = await submit(url, cue);
    const { page, shows } = await pageWith('event-source.ts', proxy);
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
    const { page, shows } = await pageWith('page.ts', proxy);
    const start = `void (window.outcome = example.show('/agents/puppet', '${cue}', document.querySelector('output')))`;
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
