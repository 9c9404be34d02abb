import { setImmediate as nextTurn } from 'node:timers/promises';
import { afterEach, beforeEach, expect, it, vi } from 'vitest';
import { State } from '#rules/protocol';
import type { TaskEvent } from '#rules/task';
import { Company, Crowd } from './company.js';

const chunk: TaskEvent = { type: 'artifact', artifact: { artifactId: 'out', parts: [{ text: 'x' }] } };

beforeEach(() => void vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'performance'] }));
afterEach(() => void vi.useRealTimers());

/** One of `runs` that have each been writing a chunk every `everyMs`, just after it has written another. */
async function streaming(runs: number, everyMs: number) {
  const crowd = new Crowd();
  const company = new Company(crowd);
  const others = Array.from({ length: runs - 1 }, () => new Company(crowd));
  for (let ms = 0; ms < 1000; ms += everyMs) {
    for (const one of [...others, company]) one.note([chunk], 100);
    company.hurry();
    await company.gathered();
    vi.advanceTimersByTime(everyMs);
  }
  company.note([chunk], 100);
  let gathered = false;
  void company.gathered().then(() => (gathered = true));
  async function isCommittedAfter(ms: number): Promise<boolean> {
    vi.advanceTimersByTime(ms);
    for (let turn = 0; turn < 10; turn += 1) await nextTurn();
    return gathered;
  }
  return { company, isCommittedAfter };
}

it("a lone run's chunk does not wait", async () => {
  expect(await (await streaming(1, 20)).isCommittedAfter(0)).toBe(true);
});

it('among many runs a chunk waits for the next, but not for one that never comes', async () => {
  const { isCommittedAfter } = await streaming(50, 20);
  expect([await isCommittedAfter(20), await isCommittedAfter(5)]).toEqual([false, true]);
});

it('at 50 a second, a second chunk leaves with the first and waits for no third', async () => {
  const { company, isCommittedAfter } = await streaming(50, 20);
  expect(await isCommittedAfter(20)).toBe(false);
  company.note([chunk], 200);
  expect(await isCommittedAfter(0)).toBe(true);
});

it('a chunk does not wait for one that would come too late', async () => {
  expect(await (await streaming(50, 50)).isCommittedAfter(0)).toBe(true);
});

it('any other event takes the waiting chunks with it', async () => {
  const { company, isCommittedAfter } = await streaming(50, 20);
  company.note([{ type: 'status', state: State.completed }], 200);
  expect(await isCommittedAfter(0)).toBe(true);
});
