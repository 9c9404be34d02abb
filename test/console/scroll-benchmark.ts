// Scrolls a coloured log of 100,000 lines, and one of 1,000 as the baseline. docs/console.md has the command.
import type { Page } from 'playwright-core';
import { AgentClient } from '#public/client';
import { startStack } from '../support/index.js';
import { scripted, scripts } from './agents.js';
import { launchChromium, openProfile } from './browser.js';

const FRAMES = 600;
const SIZES = [1000, 100_000];

const lineOf = (n: number) =>
  `\x1b[32m✓\x1b[0m suite ${n % 97} › case ${n} ${'lorem ipsum '.repeat(n % 50 === 0 ? 20 : 3)}\x1b[2m(${n % 40} ms)\x1b[0m\n`;

/** The time between frames, while each frame scrolls on by `step` pixels. */
function frameTimes(page: Page, step: number): Promise<number[]> {
  return page.locator('[aria-label=log].scroller').evaluate(
    async (box, { step, frames }) => {
      const times: number[] = [];
      let last = await new Promise(requestAnimationFrame);
      for (let frame = 1; frame <= frames; frame++) {
        box.scrollTop = (frame * step) % box.scrollHeight;
        const now = await new Promise(requestAnimationFrame);
        times.push(now - last);
        last = now;
      }
      return times.sort((a, b) => a - b);
    },
    { step, frames: FRAMES },
  );
}

const [stack, browser] = await Promise.all([
  startStack({ agents: [scripted], inProcess: true }),
  launchChromium(),
]);
try {
  const rows = [];
  for (const lines of SIZES) {
    scripts.set(`${lines}`, async (task) => {
      const log = task.artifact('log');
      for (let line = 1; line <= lines; line++) await log.write(lineOf(line));
    });
    const client = new AgentClient(stack.agentUrl('scripted'));
    const { task } = await client.send(`${lines}`).outcome();
    // Waits for the projector, which would otherwise compete for the processor.
    while (
      (await client.list({ status: 'TASK_STATE_COMPLETED', historyLength: 0 })).tasks[0]?.id !== task?.id
    );

    const { open, context } = await openProfile(browser, { viewport: { width: 1280, height: 800 } });
    const began = performance.now();
    const page = await open(`${stack.edge().url}/console/agents/scripted/tasks/${task?.id}`);
    await page.locator('.artifact .tools small', { hasText: lines.toLocaleString('en') }).waitFor();
    const openMs = Math.round(performance.now() - began);
    // Processor time, unlike frame time, barely depends on what else the machine is doing.
    const devtools = await context.newCDPSession(page);
    await devtools.send('Performance.enable', { timeDomain: 'threadTicks' });
    const busyMs = async () =>
      1000 *
      (await devtools.send('Performance.getMetrics')).metrics.find(({ name }) => name === 'TaskDuration')!
        .value;
    for (const [motion, step] of [
      ['wheel', 120],
      ['drag', 3331],
    ] as const) {
      const before = await busyMs();
      const times = await frameTimes(page, step);
      const cpuMs = Number((((await busyMs()) - before) / FRAMES).toFixed(1));
      const at = (share: number) => Number(times[Math.ceil(share * FRAMES) - 1]?.toFixed(1));
      const fps = Math.round((1000 * FRAMES) / times.reduce((sum, time) => sum + time));
      rows.push({ lines, openMs, motion, fps, cpuMs, medianMs: at(0.5), p99Ms: at(0.99), worstMs: at(1) });
    }
    await context.close();
  }
  console.table(rows);
} finally {
  await browser.close();
  await stack.stop();
}
