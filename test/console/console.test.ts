import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { createServer, request } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { Browser, Page } from 'playwright-core';
import { afterAll, beforeAll, describe, expect, it as base } from 'vitest';
import { ageTask } from '#audit';
import { AgentClient, textOf, type MessageInput } from '#client';
import { Broker, TaskLog } from '#log';
import { createLogger } from '#platform';
import { SECRET, writeKeys } from '../protocol/support/keys.js';
import { startStack, type Role, type Stack } from '../support/index.js';
import { direct, scripted, scripts, ticker } from './agents.js';
import * as ui from './browser.js';

const { attach, connectionIs, eventually, logGrows, logOf, press, sees, signIn, stateIs, taskIdOn, write } =
  ui;

const GRANTS = { alice: { agents: ['scripted'] }, bob: {}, audrey: { roles: ['auditor'] } };

let stack: Stack;
let browser: Browser;
let client: AgentClient;
let guarded: Role;
let mortal: Role;
let keyFile: string;

beforeAll(async () => {
  keyFile = writeKeys({ ...GRANTS, leaver: {} });
  [stack, browser] = await Promise.all([
    startStack({ agents: [scripted, direct], inProcess: true }),
    ui.launchChromium(),
  ]);
  [guarded, mortal] = await Promise.all([
    stack.add('edge', { args: ['--api-keys', keyFile], env: { TIDEMARK_SECRET: SECRET } }),
    stack.add('edge', { inProcess: false }),
  ]);
  await Promise.all([stack.serves('scripted'), stack.serves('direct')]);
  client = new AgentClient(stack.agentUrl('scripted'));
});

afterAll(async () => {
  await browser?.close();
  await stack?.stop();
});

const it = base.extend<{ user: Awaited<ReturnType<typeof ui.openProfile>> }>({
  // oxlint-disable-next-line no-empty-pattern
  user: async ({}, use) => {
    const user = await ui.openProfile(browser);
    await use(user);
    await user.context.close();
    expect(user.faults).toEqual([]);
  },
});

const at = (path: string, edge = stack.edge()) => `${edge.url}/console/${path}`;
const taskAt = (id: string, edge?: Role) => at(`agents/scripted/tasks/${id}`, edge);
const as = (key: string) =>
  new AgentClient(`${guarded.url}/agents/scripted`, { headers: { 'X-API-Key': key } });

async function submit(message: MessageInput, through = client): Promise<string> {
  const answer = await through.submit(message);
  return 'task' in answer ? answer.task.id : '';
}

async function tasksSaying(text: string) {
  const { tasks } = await client.list({ pageSize: 100 });
  return tasks.filter(({ history }) => textOf(history?.[0]?.parts) === text);
}

const userTexts = async (id: string) =>
  (await client.get(id)).history
    ?.filter(({ role }) => role === 'ROLE_USER')
    .map(({ parts }) => textOf(parts));

/** Lets each of the page's calls of `method` reach the edge, and never shows the page the answer. */
async function loseAnswers(page: Page, method: string) {
  const lost = { count: 0 };
  await page.route('**/agents/scripted', async (route) => {
    if (!route.request().postData()?.includes(`"${method}"`)) return route.continue();
    const headers = await route.request().allHeaders();
    const response = await fetch(route.request().url(), {
      method: 'POST',
      headers,
      body: route.request().postData(),
    });
    await response.body?.cancel();
    lost.count += Number(response.ok);
    await route.abort().catch(() => undefined);
  });
  return lost;
}

async function saved(page: Page, name: string) {
  const [download] = await Promise.all([page.waitForEvent('download'), press(page, `Download ${name}`)]);
  return {
    url: download.url(),
    name: download.suggestedFilename(),
    bytes: await readFile(await download.path()),
  };
}

describe.concurrent('the console', { timeout: 120_000 }, () => {
  it('repeats no line and runs nothing again when the edge is killed in mid-stream', async ({ user }) => {
    const run = ticker('killed edge');
    const id = await submit('killed edge');
    const page = await user.open(taskAt(id, mortal));
    await logGrows(page);
    await mortal.kill();
    await connectionIs(page, 'Reconnecting');
    await stateIs(page, 'Working');
    run.stop = true;
    await eventually(async () => (await client.get(id)).status.state === 'TASK_STATE_COMPLETED');
    // The task has completed, but this page has no record of that yet.
    expect(await page.getByText('Completed').count()).toBe(0);
    await mortal.restart();
    await stateIs(page, 'Completed');
    expect(await logOf(page)).toBe(run.written);
    expect(run.runs).toBe(1);
  });

  it('makes one task of a submit that loses its answer, through a refresh and a second tab', async ({
    user,
  }) => {
    const run = ticker('submit once');
    const page = await user.open(at('agents/scripted'));
    const lost = await loseAnswers(page, 'SendStreamingMessage');
    // More than a stream's snapshot keeps of the history.
    const buffer = Buffer.alloc(1_700_000, 'tide');
    await attach(page, 'Größe.csv', buffer);
    await sees(page, '1.7 MB');
    await write(page, 'submit once');
    await eventually(() => lost.count > 0);
    await sees(page, 'Still trying');
    const sending = page.url();

    await page.goto(at('agents/scripted'));
    await sees(page, 'may not have arrived');
    await page.unrouteAll({ behavior: 'ignoreErrors' });
    await page.getByRole('link', { name: 'Finish sending' }).click();
    await page.reload();
    const second = await user.open(sending);
    const id = await taskIdOn(page);
    expect(await taskIdOn(second)).toBe(id);
    await logGrows(second);
    run.stop = true;
    await stateIs(second, 'Completed');
    expect((await saved(second, 'Größe.csv')).bytes.equals(buffer)).toBe(true);
    expect((await tasksSaying('submit once')).map((task) => task.id)).toEqual([id]);
    expect(run.runs).toBe(1);
  });

  it('shows each line once through a refresh, a second tab and going offline; closing cancels nothing', async ({
    user,
  }) => {
    const run = ticker('stream');
    const id = await submit('stream');
    const page = await user.open(taskAt(id));
    await logGrows(page);
    await page.reload();
    await logGrows(page);
    const [second, closed] = [await user.open(taskAt(id)), await user.open(taskAt(id))];
    await logGrows(closed);
    await closed.close();

    await user.context.setOffline(true);
    await connectionIs(page, 'Offline');
    await stateIs(page, 'Working');
    const { length } = run.written;
    await eventually(() => run.written.length > length);
    await user.context.setOffline(false);
    await connectionIs(page, 'Live');
    await logGrows(page);

    run.stop = true;
    for (const tab of [page, second]) {
      await stateIs(tab, 'Completed');
      expect(await logOf(tab)).toBe(run.written);
    }
    expect(run.runs).toBe(1);
  });

  it('gives up the connection of a hidden tab, and catches up when it is shown', async ({ user }) => {
    const run = ticker('hidden');
    const page = await user.open(taskAt(await submit('hidden')));
    const setHidden = (value: boolean) =>
      page.evaluate((value) => {
        Object.defineProperty(document, 'hidden', { value, configurable: true });
        document.dispatchEvent(new Event('visibilitychange'));
      }, value);
    await connectionIs(page, 'Live');
    await Promise.all([page.waitForEvent('requestfailed'), setHidden(true)]);
    run.stop = true;
    await setHidden(false);
    await stateIs(page, 'Completed');
    expect(await logOf(page)).toBe(run.written);
  });

  it('sends an answer once through a refresh, and never gives a delayed one to a later question', async ({
    user,
  }) => {
    scripts.set('questions', (task) =>
      task.turn < 4 ? task.ask(`Question ${task.turn}?`) : task.complete(),
    );
    const id = await submit('questions');
    const page = await user.open(taskAt(id));
    await sees(page, 'Question 1?');
    const lost = await loseAnswers(page, 'SendMessage');
    await write(page, 'first');
    await eventually(() => lost.count > 0);
    await page.reload();
    await page.unrouteAll({ behavior: 'ignoreErrors' });
    await sees(page, 'Question 2?');
    await page.getByLabel('Your answer').waitFor();

    await user.context.setOffline(true);
    await write(page, 'too late');
    await sees(page, 'Still trying to send');
    await client.send({ taskId: id, parts: [{ text: 'from elsewhere' }] }).outcome();
    await user.context.setOffline(false);
    await sees(page, 'The task had already moved on');
    await sees(page, 'Question 3?');
    await page.getByLabel('Your answer').fill('third');
    await page.keyboard.press('Control+Enter');
    await page.getByRole('link', { name: 'Timeline' }).click();
    await stateIs(page, 'Completed');
    expect(await userTexts(id)).toEqual(['questions', 'first', 'from elsewhere', 'third']);
  });

  it('cancels only when told twice, shows no success for "done", and reruns as one new, linked task', async ({
    user,
  }) => {
    scripts.set('claims success', async (task) => {
      await task.artifact('log').end('all done\n');
      await task.status('Done!');
      await once(task.signal, 'abort');
    });
    const id = await submit('claims success');
    const page = await user.open(taskAt(id));
    await sees(page, 'Done!');
    await press(page, 'Cancel');
    await press(page, 'Keep it');
    expect((await client.get(id)).status.state).toBe('TASK_STATE_WORKING');
    await press(page, 'Cancel');
    await press(page, 'Cancel the task');
    await stateIs(page, 'Canceled');
    expect(await page.locator('[data-state=completed]').count()).toBe(0);

    await page.getByRole('button', { name: 'Rerun' }).evaluate((button: HTMLElement) => {
      button.click();
      button.click();
    });
    await stateIs(page, 'Working');
    const again = await taskIdOn(page);
    expect((await tasksSaying('claims success')).map((task) => task.id).sort()).toEqual([id, again].sort());
    await page.getByRole('link', { name: id.slice(0, 8) }).click();
    await stateIs(page, 'Canceled');
    await client.cancel(again);
  });

  it("treats an agent's text as text, and lets none of its files run", async ({ user }) => {
    const markup = '<img src=x onerror="window.ran=1"><script>window.ran=1</script>';
    const svg = Buffer.from(
      `<svg xmlns="http://www.w3.org/2000/svg" width="9" height="7" onload="top.ran=1"/>`,
    );
    scripts.set(markup, async (task) => {
      await task
        .artifact('log', { description: markup, mediaType: 'text/html' })
        .end(`${markup}\n\x1b[31mred\x1b[0m`);
      await task.artifact('data', { name: markup }).end({ data: { [markup]: markup } });
      const picture = task.artifact('picture', { mediaType: 'image/svg+xml' });
      await picture.write(svg.subarray(0, 10));
      await picture.end(svg.subarray(10));
      await task.artifact('page', { mediaType: 'text/html', filename: 'page.html' }).end(Buffer.from(markup));
      await task.artifact('link').end({ url: 'javascript:window.ran=1' });
      return markup;
    });
    const page = await user.open(taskAt(await submit(markup)));
    await stateIs(page, 'Completed');
    expect(await page.locator('h1').textContent()).toBe(markup);
    expect(await logOf(page)).toBe(`${markup}\nred`);
    expect(await page.locator('.ink-1').textContent()).toBe('red');
    const image = page.getByAltText('picture.svg');
    await eventually(() => image.evaluate((element: HTMLImageElement) => element.naturalWidth === 9));
    expect(await image.getAttribute('src')).toMatch(/^data:/);
    expect(await page.locator('main :is(script, img[src=x], a[href^=javascript], iframe)').count()).toBe(0);

    const file = await saved(page, 'page.html');
    expect([file.name, file.bytes.toString()]).toEqual(['page.html', markup]);
    // Even at its own address, the file is saved and not shown.
    await Promise.all([
      page.waitForEvent('download'),
      page.evaluate((url) => location.assign(url), file.url),
    ]);
    expect(await page.evaluate(() => 'ran' in window)).toBe(false);
    expect(user.faults).toEqual([]);

    await expect(page.evaluate((html) => (document.body.innerHTML = html), markup)).rejects.toThrow(
      /TrustedHTML/,
    );
    await eventually(() => user.faults.splice(0).length > 0);
  });

  it('holds all of a 100,000-line log, follows its end, and stays put once the reader scrolls back', async ({
    user,
  }) => {
    const lines = Array.from({ length: 100_000 }, (_, index) => `row ${index + 1}\n`);
    const more = new AbortController();
    scripts.set('long', async (task) => {
      await task.artifact('log').write(lines.slice(0, 99_000).join(''));
      await once(more.signal, 'abort');
      await task.artifact('log').write(lines.slice(99_000).join(''));
    });
    const page = await user.open(taskAt(await submit('long')));
    const box = page.locator('[role=region][aria-label=log]');
    const fromEnd = () => box.evaluate((it) => it.scrollHeight - it.scrollTop - it.clientHeight);
    const counts = (text: string) => page.locator('.artifact small', { hasText: text }).waitFor();
    await counts('99,000 lines');
    await eventually(async () => (await fromEnd()) < 5);
    await box.evaluate((it) => it.scrollTo(0, 0));
    await page.locator('.to-end').waitFor();
    more.abort();
    await counts('100,000 lines');
    expect(await box.evaluate((it) => it.scrollTop)).toBe(0);
    await page.locator('.to-end').click();
    await eventually(async () => (await fromEnd()) < 5);
    expect((await logOf(page)) === lines.join('')).toBe(true);
  });

  it('says that content has expired or was erased, and that an unknown task is not there', async ({
    user,
  }) => {
    scripts.set('ages', (task) => task.artifact('log').end('secret'));
    const watch = client.send('ages');
    await watch.outcome();
    const broker = await Broker.connect(
      { natsUrl: [stack.natsUrl], replicas: 1 },
      'test',
      createLogger('test', 'silent'),
    );
    const age = (stage: 'expired' | 'erased') =>
      ageTask(new TaskLog(broker, 'scripted'), watch.taskId!, {
        stage,
        actor: { role: 'operator', id: 'test' },
      });
    try {
      await age('expired');
      const page = await user.open(taskAt(watch.taskId!));
      await sees(page, 'The artifacts have expired');
      await stateIs(page, 'Completed');
      await age('erased');
      await page.reload();
      await sees(page, 'content was erased');
      expect(await page.getByRole('button', { name: 'Rerun' }).isDisabled()).toBe(true);
      await page.getByRole('link', { name: 'Timeline' }).click();
      await sees(page, 'Content erased');
      await page.goto(taskAt('nonsense'));
      await sees(page, 'No such task');
    } finally {
      await broker.close();
    }
  });

  it('lists tasks in pages, filters them, keeps up to date, and finds one by its id', async ({ user }) => {
    scripts.set('listed 0', (task) => task.fail('no'));
    const send = (text: string) => client.send({ contextId: 'listing', parts: [{ text }] }).outcome();
    const { task: oldest } = await send('listed 0');
    await Promise.all(Array.from({ length: 25 }, (_, index) => send(`listed ${index + 1}`)));
    const page = await user.open(at(''));
    await sees(page, 'Obey a script');
    await sees(page, '1 worker');
    await page.keyboard.type('gt');
    await page.getByLabel('Task or context id').waitFor();
    await page.keyboard.type('/listing\n');
    await sees(page, /^26 tasks$/);
    expect(await page.locator('tbody tr').count()).toBe(25);
    await send('latecomer');
    await sees(page, 'latecomer');
    await press(page, 'Older');
    await sees(page, 'listed 0');
    expect(await page.locator('tbody tr').count()).toBe(2);

    await page.getByLabel('State', { exact: true }).selectOption('failed');
    await sees(page, /^1 task$/);
    await page.keyboard.press('Escape');
    await page.keyboard.type('j\n');
    expect(await taskIdOn(page)).toBe(oldest?.id);
    await page.goBack();
    await page.getByLabel('State', { exact: true }).selectOption('rejected');
    await sees(page, 'No tasks match');
    await page.getByLabel('Task or context id').fill(` ${oldest?.id.toUpperCase()} `);
    await page.keyboard.press('Enter');
    await stateIs(page, 'Failed');
  });

  it('hands a refused message back for editing, and shows a direct reply', async ({ user }) => {
    const page = await user.open(at('agents/direct'));
    await attach(page, 'huge.pdf', Buffer.alloc(12_100_000));
    await sees(page, 'one message can carry 12.0 MB');
    await attach(page, 'small.pdf', Buffer.alloc(0));
    await sees(page, 'small.pdf');
    await write(page, 'hello there');
    await sees(page, 'this agent takes only text/plain');
    await press(page, 'Edit');
    await press(page, 'Remove small.pdf');
    await press(page, 'Send');
    await sees(page, 'You said: hello there');
    await page.getByRole('link', { name: 'Tasks' }).click();
    await page.getByLabel('Agent', { exact: true }).selectOption('direct');
    await sees(page, /^1 task$/);
    await page.getByRole('link', { name: 'hello there' }).click();
    await sees(page, 'You said: hello there');
  });

  it('shows each caller only what they may see, and asks again when a key is revoked', async ({ user }) => {
    const run = ticker('of leaver');
    const [alices, leavers] = await Promise.all([
      submit('of alice', as('alice')),
      submit('of leaver', as('leaver')),
    ]);
    const page = await user.open(at('', guarded));
    await signIn(page, 'wrong');
    await sees(page, 'The API key is not valid');
    await signIn(page, ' Authorization: Bearer alice ');
    await sees(page, 'Obey a script');
    expect(await page.getByRole('article').count()).toBe(1);
    await page.goto(at('tasks', guarded));
    await sees(page, 'of alice');
    expect(await page.locator('tbody tr').count()).toBe(1);
    await page.goto(taskAt(leavers, guarded));
    await sees(page, 'No such task');

    await press(page, 'Sign out');
    await signIn(page, 'leaver');
    await sees(page, 'Obey a script');
    await page.goto(taskAt(leavers, guarded));
    await logGrows(page);
    writeKeys(GRANTS, keyFile);
    await sees(page, 'You were signed out');
    expect(await page.getByText('of leaver').count()).toBe(0);
    run.stop = true;
    await signIn(page, 'audrey');
    await stateIs(page, 'Completed');
    await page.goto(at('tasks?owner=alice', guarded));
    await sees(page, alices.slice(0, 8));
  });

  it('draws attempts and a takeover on the timeline, and shows the task at any generation', async ({
    user,
  }) => {
    const agents = ['test/console/doomed-agent.ts'];
    const doomed = await stack.add('worker', { agents, args: ['--lease', '1s'], inProcess: false });
    await eventually(async () => (await fetch(stack.agentUrl('doomed'))).ok);
    const watch = new AgentClient(stack.agentUrl('doomed')).send('go');
    for await (const update of watch) if (update.kind === 'artifact') break;
    await doomed.kill();
    await stack.add('worker', { agents, args: ['--lease', '1s'] });

    const page = await user.open(at(`agents/doomed/tasks/${watch.taskId}/timeline`, guarded));
    await signIn(page, 'audrey');
    await sees(page, '1 turn · 2 attempts · 1 takeover');
    await stateIs(page, 'Completed');
    const axis = page.getByLabel('Time axis');
    const [lost, second] = [
      await axis.locator('.lost').boundingBox(),
      await axis.locator('.attempt').nth(1).boundingBox(),
    ];
    expect(lost!.x + lost!.width).toBeCloseTo(second!.x, -1);
    expect(await page.getByLabel('Events').textContent()).toMatch(
      /caller anonymous.*Attempt 2 took over.*withdrawn/,
    );

    await page.getByRole('slider').fill('3');
    await sees(page, 'At generation 3');
    expect(await logOf(page)).toBe('attempt 1\n');
    await page.keyboard.press('ArrowRight');
    await sees(page, 'Withdrawn: the attempt');
    await page.waitForURL(/generation=4$/);
    await page.reload();
    await sees(page, 'At generation 4');
    await page.getByRole('slider').press('End');
    await eventually(async () => (await logOf(page)) === 'attempt 2\n');
  });

  it('works behind a proxy that adds a prefix, and loads nothing from elsewhere', async ({ user }) => {
    const proxy = createServer((incoming, outgoing) => {
      const { url = '', method, headers } = incoming;
      if (!url.startsWith('/a2a/')) return void outgoing.writeHead(404).end();
      const forwarded = request(stack.edge().url + url.slice(4), { method, headers }, (answer) => {
        answer.pipe(outgoing.writeHead(answer.statusCode!, answer.headers));
      });
      incoming.pipe(forwarded.on('error', () => outgoing.destroy()));
    });
    await once(proxy.listen(0, '127.0.0.1'), 'listening');
    const root = `http://127.0.0.1:${(proxy.address() as AddressInfo).port}/a2a/`;
    const requested: string[] = [];
    user.context.on('request', (made) => requested.push(made.url()));
    try {
      const page = await user.open(root);
      await page.getByRole('link', { name: 'Scripted' }).click();
      await press(page, 'Say hello');
      await press(page, 'Send');
      await taskIdOn(page);
      await page.reload();
      await stateIs(page, 'Completed');
      expect(requested.filter((url) => !url.startsWith(root))).toEqual([]);
    } finally {
      proxy.close().closeAllConnections();
    }
  });

  base('serves its files with no credentials, under a strict policy, and no other file', async () => {
    for (const path of ['/console', '/console/agents/a/tasks/b']) {
      const response = await fetch(guarded.url + path);
      const policy = response.headers.get('Content-Security-Policy');
      expect(policy).toContain("default-src 'none'");
      expect(policy).not.toMatch(/unsafe|blob:|\*/);
      const script = new URL(/src="([^"]+)"/.exec(await response.text())![1]!, response.url);
      expect((await fetch(script)).headers.get('Content-Type')).toMatch(/javascript/);
    }
    expect((await fetch(at('assets/..%2Findex.html'))).status).toBe(404);
  });
});
