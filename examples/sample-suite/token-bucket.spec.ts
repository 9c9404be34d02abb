import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { TokenBucket } from './token-bucket.js';

const SLOWLY = 0.001;

await test('a new bucket is full', () => {
  assert.ok(new TokenBucket(3, SLOWLY).tryTake(3));
});

await test('a refusal takes nothing', () => {
  const bucket = new TokenBucket(3, SLOWLY);
  assert.deepEqual([bucket.tryTake(2), bucket.tryTake(2), bucket.tryTake(1)], [true, false, true]);
});

await test('asking for more than it can hold is an error', () => {
  assert.throws(() => new TokenBucket(3, 1).tryTake(4), RangeError);
});

for (const perSecond of [5, 10, 20, 40]) {
  await test(`at ${perSecond} a second, a taker waits for its turn`, async () => {
    const started = performance.now();
    const bucket = new TokenBucket(1, perSecond);
    for (let taken = 0; taken < 3; taken += 1) await bucket.take();
    assert.ok(performance.now() - started >= 2000 / perSecond);
  });
}

await test('it fills again with time', async () => {
  const bucket = new TokenBucket(2, 20);
  bucket.tryTake(2);
  await sleep(150);
  assert.ok(bucket.tryTake(2));
});

await test('a wait can be aborted', async () => {
  const bucket = new TokenBucket(1, SLOWLY);
  bucket.tryTake();
  await assert.rejects(bucket.take(1, AbortSignal.timeout(100)), { name: 'AbortError' });
});
