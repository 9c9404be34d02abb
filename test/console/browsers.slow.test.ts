import puppeteer from 'puppeteer-core';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { reservePort } from '#support/local-stores';
import { makeCertificate } from '../protocol/support/certificates.js';
import { startNginx } from '../resume/nginx.js';
import { ensureChromium, ensureFirefox } from '../support/programs.js';
import { startStack, type Stack } from '../support/index.js';
import { scripted, scripts, ticker } from './agents.js';
import { eventually } from './browser.js';

let stack: Stack;
let nginx: Awaited<ReturnType<typeof startNginx>>;
let proxied: string;

/** Playwright drives only a Firefox of its own making, so these go through Puppeteer. */
const BROWSERS = {
  // With no names to resolve, it cannot call its maker.
  Firefox: () =>
    ({
      browser: 'firefox',
      executablePath: ensureFirefox(),
      extraPrefsFirefox: { 'network.dns.disabled': true },
    }) as const,
  Chromium: () => ({ executablePath: ensureChromium(), args: ['--no-sandbox'] }),
};

beforeAll(async () => {
  ensureFirefox();
  stack = await startStack({ agents: [scripted], inProcess: true });
  const [{ cert, key }, port] = [makeCertificate(), await reservePort()];
  const listen = `listen 127.0.0.1:${port} ssl http2; ssl_certificate ${cert}; ssl_certificate_key ${key};`;
  nginx = await startNginx(stack.edge().url, 'proxy_set_header Host $http_host;', listen);
  proxied = `https://127.0.0.1:${port}`;
});

afterAll(async () => {
  await nginx?.stop();
  await stack?.stop();
});

it.each([
  ['Firefox', 'http/1.1'],
  ['Firefox', 'h2'],
  ['Chromium', 'h2'],
] as const)('sends, refreshes, cancels, follows up and answers in %s over %s', async (name, protocol) => {
  const browser = await puppeteer.launch({
    ...BROWSERS[name](),
    acceptInsecureCerts: true,
    timeout: 120_000,
  });
  try {
    const page = await browser.newPage();
    const faults: unknown[] = [];
    page.on('pageerror', (error) => faults.push(error));
    const textOf = (selector: string) => page.$eval(selector, (element) => element.textContent ?? '');
    const sees = (text: string, selector = 'main') =>
      eventually(async () => (await textOf(selector)).includes(text));
    const press = (text: string) =>
      page.locator(`::-p-xpath(//*[self::a or self::button][normalize-space()="${text}"])`).click();
    const write = async (text: string) => {
      await page.waitForSelector('textarea');
      await page.type('textarea', text);
      await press('Send');
    };

    const run = ticker(`${name} ${protocol}`);
    await page.goto(`${protocol === 'h2' ? proxied : stack.edge().url}/console/agents/scripted`);
    expect(
      await page.evaluate(
        () => (performance.getEntriesByType('navigation')[0] as PerformanceNavigationTiming).nextHopProtocol,
      ),
    ).toBe(protocol);
    await write(`${name} ${protocol}`);
    await sees('line 3\n');
    await page.reload();
    await sees(`line ${run.written.split('\n').length + 10}\n`);
    await press('Cancel');
    await press('Cancel the task');
    await sees('Canceled', '[aria-label="Task state"]');
    const lines = (await textOf('[role=region][aria-label=log]')).trimEnd().split('\n');
    expect(lines).toEqual(lines.map((_, index) => `line ${index + 1}`));
    expect(run.runs).toBe(1);

    scripts.set('next', (task) =>
      task.turn === 1 ? task.ask('Which?') : task.artifact('answer').end(`**${task.text}**`),
    );
    await press('Follow up');
    await write('next');
    await page.waitForSelector('[aria-label="Your answer"]');
    await write('this one');
    await sees('this one', '.markdown strong');
    expect(faults).toEqual([]);
  } finally {
    await browser.close();
  }
});
