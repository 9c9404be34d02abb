import { readFile } from 'node:fs/promises';
import type { Browser, Page } from 'playwright-core';
import { afterAll, beforeAll, expect, it as base } from 'vitest';
import { AgentClient, textOf, type MessageInput } from '#public/client';
import { ageTask } from '#features/retention';
import { Broker } from '#stores/jetstream';
import { TaskLog } from '#stores/log';
import { createLogger } from '#support/platform';
import { startStack, type Role, type Stack } from '../support/index.js';
import { direct, scripted } from './agents.js';
import { launchChromium, openProfile, press } from './browser.js';

export let stack: Stack;
export let client: AgentClient;
let browser: Browser;

/** Gives the calling file one stack and one browser. Each test gets a profile of its own. */
export function useRig(browserOptions?: Parameters<typeof launchChromium>[0]): void {
  beforeAll(async () => {
    [stack, browser] = await Promise.all([
      startStack({ agents: [scripted, direct], inProcess: true }),
      launchChromium(browserOptions),
    ]);
    client = new AgentClient(stack.agentUrl('scripted'));
  });

  afterAll(async () => {
    await browser?.close();
    await stack?.stop();
  });
}

export const it = base.extend<{ user: Awaited<ReturnType<typeof openProfile>> }>({
  // oxlint-disable-next-line no-empty-pattern
  user: async ({}, use) => {
    const user = await openProfile(browser);
    await use(user);
    await user.context.close();
    expect(user.faults).toEqual([]);
  },
});

export const at = (path: string, edge = stack.edge()) => `${edge.url}/console/${path}`;
export const taskAt = (id: string, edge?: Role) => at(`agents/scripted/tasks/${id}`, edge);

export async function submit(message: MessageInput, through = client): Promise<string> {
  const answer = await through.submit(message);
  return 'task' in answer ? answer.task.id : '';
}

export async function tasksSaying(text: string) {
  const { tasks } = await client.list({ pageSize: 100 });
  return tasks.filter(({ history }) => textOf(history?.[0]?.parts) === text);
}

export async function saved(page: Page, name: string) {
  const [download] = await Promise.all([page.waitForEvent('download'), press(page, `Download ${name}`)]);
  return {
    url: download.url(),
    name: download.suggestedFilename(),
    bytes: await readFile(await download.path()),
  };
}

export async function age(taskId: string, stage: 'expired' | 'erased'): Promise<void> {
  const broker = await Broker.connect(
    { natsUrl: [stack.natsUrl], replicas: 1 },
    'test',
    createLogger('test', 'silent'),
  );
  const actor = { role: 'operator', id: 'test' } as const;
  await ageTask(new TaskLog(broker, 'scripted'), taskId, { stage, actor }).finally(() => broker.close());
}

export const conversationAt = (contextId: string, agent = 'scripted', edge?: Role) =>
  at(`agents/${agent}/conversation?${new URLSearchParams({ contextId })}`, edge);

/** Holds an agent's script at one point until the test lets it go on. */
export function gate() {
  let open!: () => void;
  return { opened: new Promise<void>((resolve) => (open = resolve)), open };
}
