import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { AgentClient } from '#public/client';
import { Mark, State } from '#rules/protocol';
import { CARD, Puppet } from '../client/puppet.js';
import { during, reading, textIn } from '../client/reading.js';
import { collect, rpcResult, sseFrames, userMessage } from '../support/index.js';
import { finished, getTask, startHost, submit, subscribe, taskWhen, type Host } from './host.js';
import { startNginx } from './nginx.js';

const interactive = new Puppet();
let host: Host;

beforeAll(async () => {
  const agent = { id: 'interactive', card: CARD, executor: interactive.executor, cancelWhenUnwatched: '2s' };
  host = await startHost({ agents: [agent] });
});
afterAll(() => host?.stack.stop());

describe.concurrent('a quiet task behind nginx', () => {
  it('with default settings streams unbuffered', async (test) => {
    const nginx = await during(startNginx(host.stack.edge().url), test.onTestFinished);
    const cue = host.puppet.cue((turn) => turn.chunk('one '));
    const read = reading(new AgentClient(`${nginx.url}/agents/puppet`).send(cue));
    await read.holds('one ');
    const turn = (await host.puppet.turn(cue)).chunk('two');
    await read.holds('one two');
    turn.complete();
    expect([(await read.outcome).state, read.ofKind('reconnecting')]).toEqual(['completed', []]);
  });

  // nginx waits 60 s by default and the edge at most 15 s. Both are scaled down here.
  it("outlives nginx's read timeout on keep-alive comments", async (test) => {
    const edge = await host.stack.add('edge', { args: ['--keep-alive', '250ms'] });
    await host.stack.serves('puppet');
    const nginx = await during(startNginx(edge.url, 'proxy_read_timeout 3s;'), test.onTestFinished);
    const cue = host.puppet.cue();
    const id = await submit(host.stack.agentUrl('puppet'), cue);
    const response = await subscribe(`${nginx.url}/agents/puppet`, id);
    const turn = await host.puppet.turn(cue);

    let received = '';
    const comments = () => received.match(/^:/gm)?.length ?? 0;
    for await (const text of response.body!.pipeThrough(new TextDecoderStream())) {
      const earlier = comments();
      received += text;
      if (earlier < 16 && comments() >= 16) turn.complete();
    }
    expect(received).toContain(State.completed);
  });
});

describe.concurrent('cancelWhenUnwatched', () => {
  const url = (edge = 0) => host.stack.agentUrl('interactive', edge);

  /** Resolves once the policy has canceled a task that starts now, and so has had its chance with any older one. */
  async function policyHasActed() {
    const cue = interactive.cue();
    await submit(url(), cue);
    await (
      await interactive.turn(cue)
    ).ended;
  }

  it('records an ordinary cancel, with the reason, once the last watcher has left', async () => {
    const cue = interactive.cue((turn) => turn.chunk('so far'));
    const watch = new AgentClient(url()).send(cue);
    for await (const _ of watch) if (textIn(watch.task) === 'so far') break;
    await (
      await interactive.turn(cue)
    ).ended;
    const task = await finished(url(1), watch.taskId!);
    expect([task.status.state, textIn(task)]).toEqual([State.canceled, 'so far']);
    expect(task.metadata[Mark.reason]).toBe('unwatched');
  });

  it('counts as a watcher a stream on any edge, a caller who waits in SendMessage, and one who polls', async () => {
    const cues = [interactive.cue(), interactive.cue(), interactive.cue()] as const;
    const frames = sseFrames(await subscribe(url(1), await submit(url(0), cues[0])));
    const statuses = [
      collect(frames).then((all) => all.at(-1)?.data.statusUpdate.status),
      rpcResult(url(), 'SendMessage', { message: userMessage(cues[1]) }).then(({ task }) => task.status),
      finished(url(1), await submit(url(0), cues[2])).then((task) => task.status),
    ];
    const turns = await Promise.all(cues.map((cue) => interactive.turn(cue)));
    await policyHasActed();
    await policyHasActed();
    for (const turn of turns) turn.complete();
    expect((await Promise.all(statuses)).map(({ state }) => state)).toEqual(Array(3).fill(State.completed));
  });

  it('leaves a task that waits for an answer', async () => {
    const id = await submit(
      url(),
      interactive.cue((turn) => turn.ask('Go on?')),
    );
    await taskWhen(url(), id, ({ status }) => status.state === State.inputRequired);
    await policyHasActed();
    expect((await getTask(url(), id)).status.state).toBe(State.inputRequired);
  });

  it('is off by default: closing a stream never cancels a task', async () => {
    const cue = host.puppet.cue((turn) => turn.chunk('so far'));
    const watch = new AgentClient(host.stack.agentUrl('puppet')).send(cue);
    for await (const _ of watch) if (textIn(watch.task) === 'so far') break;
    await policyHasActed();
    (await host.puppet.turn(cue)).complete();
    expect((await watch.outcome()).state).toBe('completed');
  });
});
