import { afterEach, beforeEach, expect, it, onTestFinished, vi } from 'vitest';
import { Wakeup } from '#support/platform';
import { Pace } from './pace.js';

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

function busy(partitions) {
  const pace = new Pace();
  pace.note(100, partitions);
  return pace;
}

async function lingerMs(pace, hurryAtMs?) {
  const start = Date.now();
  if (hurryAtMs !== undefined) setTimeout(() => pace.hurry(), hurryAtMs);
  const lingered = pace.linger().then(() => Date.now() - start);
  await vi.runAllTimersAsync();
  return lingered;
}

it('lets commits gather for longer under load, and with more partitions', async () => {
  const paces = [new Pace(), busy(1), busy(4), busy(64)];
  const times = [];
  for (const pace of paces) times.push(await lingerMs(pace));
  expect(times).toEqual([50, 150, 600, 700]);
});

it('stops for a reader that waits, but never goes faster than on a quiet log', async () => {
  expect([await lingerMs(busy(4), 200), await lingerMs(busy(4), 10)]).toEqual([200, 50]);
});

it('remembers a reader that came during the last batch, for one batch', async () => {
  const pace = busy(4);
  pace.hurry();
  expect([await lingerMs(pace), await lingerMs(pace)]).toEqual([50, 600]);
});

it('leaves no wait open when no reader comes, since each would keep its memory', async () => {
  const waits = vi.spyOn(Wakeup.prototype, 'wait');
  onTestFinished(() => waits.mockRestore());
  const pace = busy(1);
  for (let batch = 0; batch < 3; batch += 1) await lingerMs(pace);
  expect(waits.mock.settledResults.map(({ type }) => type)).toEqual(['fulfilled', 'fulfilled', 'fulfilled']);
});
