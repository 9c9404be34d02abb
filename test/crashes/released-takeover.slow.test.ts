import { expect, it } from 'vitest';
import { Broker } from '#stores/jetstream';
import { TaskLog } from '#stores/log';
import { createLogger } from '#support/platform';
import { collect, hasRelease, startStack, until } from '../support/index.js';
import { script, SCRIPTED, send, submit, taskWhen, textIn } from '../e2e/script.js';

it.runIf(hasRelease())(
  'a released worker continues a task whose claim shared a commit with its first step',
  async ({ onTestFinished }) => {
    const stack = await startStack({
      agents: [SCRIPTED],
      inProcess: ['edge', 'projector'],
      workerArgs: ['--lease', '1500ms'],
    });
    const broker = await Broker.connect(
      { natsUrl: [stack.natsUrl], replicas: 1 },
      'test',
      createLogger('test', 'silent'),
    );
    onTestFinished(() => broker.close().then(() => stack.stop()));
    const url = stack.agentUrl('scripted');

    const { run, id } = await until(async () => {
      for (let count = 0; count < 20; count += 1) await send(url, script([['step', 'warm', []]]));
      const actions = script([
        ['step', 'first', [['write', 'a']]],
        ['step', 'second', [['write', 'b'], ['gate']]],
      ]);
      const task = await submit(url, actions);
      await actions.noted('at gate');
      const [, claim] = await collect(new TaskLog(broker, 'scripted').read(task.id));
      return claim.commit.events.at(-1).type === 'step-began' && { run: actions, id: task.id };
    }, 30_000);
    await stack.add('worker', { released: true });
    await stack.worker(0).kill();
    run.open();

    expect(textIn(await taskWhen(url, id, 'COMPLETED'))).toBe('ab');
    expect([run.notes('step first').length, run.notes('step second').length]).toEqual([1, 2]);
  },
);
