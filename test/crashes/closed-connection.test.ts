import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, it } from 'vitest';
import { startStack } from '../support/index.js';
import { script, SCRIPTED, submit, taskWhen, textIn } from '../e2e/script.js';
import { scriptedAgent } from '../e2e/scripted-agent.js';

/** Longer than it takes to find a closed connection and to go on. */
const NOTICED_MS = 3200;

/** A task that waits at its gate on a worker's process, with another worker standing by. The lease outlasts the test. */
async function running({ onTestFinished }) {
  const stack = await startStack({
    agents: [SCRIPTED],
    inProcess: ['edge', 'projector'],
    workerArgs: ['--lease', '10m', '--drain-time', '0'],
  });
  onTestFinished(() => stack.stop());
  const url = stack.agentUrl('scripted');
  const run = script([['step', 'first', [['write', 'a']]], ['gate'], ['write', 'b']]);
  const { id } = await submit(url, run);
  await run.noted('at gate');
  await stack.add('worker', { agents: [scriptedAgent({})] });
  const finish = async () => {
    run.open();
    const text = textIn(await taskWhen(url, id, 'COMPLETED'));
    return { text, runs: run.notes('started').length, steps: run.notes('step first').length };
  };
  return { stack, holder: stack.worker(0), finish };
}

describe.concurrent('long before its lease is over, a task whose worker', () => {
  it('is killed goes on', async (context) => {
    const { holder, finish } = await running(context);
    await holder.kill();
    expect(await finish()).toEqual({ text: 'ab', runs: 2, steps: 1 });
  });

  it('is frozen stays with it', async (context) => {
    const { holder, finish } = await running(context);
    holder.pause();
    await sleep(NOTICED_MS);
    holder.resume();
    expect(await finish()).toEqual({ text: 'ab', runs: 1, steps: 1 });
  });

  it('is the last to return after a broker restart stays with it', async (context) => {
    const { stack, holder, finish } = await running(context);
    holder.pause();
    await stack.nats.kill();
    await stack.nats.restart();
    await sleep(NOTICED_MS);
    holder.resume();
    expect(await finish()).toEqual({ text: 'ab', runs: 1, steps: 1 });
  });
});
