import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { provision, readAgentState, readRegistry, setRetired } from '#features/teams';
import type { RunAgent } from '#public/agent';
import { AgentClient, textOf, type Task } from '#public/client';
import { State } from '#rules/protocol';
import { Broker } from '#stores/jetstream';
import { TaskLog } from '#stores/log';
import { createLogger } from '#support/platform';
import {
  ensureNewerNats,
  rpc,
  startStack,
  startTestNats,
  until,
  userMessage,
  type Stack,
  type Wire,
} from '../support/index.js';

const DAY = 86_400_000;
const gates = new Map<string, () => void>();

function agent(id: string, version = '1.0.0') {
  const run: RunAgent['run'] = async (task) => {
    if (task.text === 'hold') await new Promise<void>((open) => gates.set(task.id, open));
    await (task.text === 'ask' ? task.ask('Sure?') : task.complete(version));
  };
  return { id, card: { name: id, description: 'Says its version.', version, skills: [] }, run };
}

let stack: Stack;
let broker: Broker;
const connect = (url: string) =>
  Broker.connect({ natsUrl: [url], replicas: 1 }, 'test', createLogger('test', 'silent'));
const clientOf = (id: string) => new AgentClient(stack.agentUrl(id), { retryForMs: 0 });
const submit = async (id: string, text: string) => ((await clientOf(id).submit(text)) as { task: Task }).task;
const host = (definition: object, args: string[] = []) =>
  stack.add('worker', { agents: [definition], args: ['--drain-time', '0', ...args] });
const listed = async (id: string, query = ''): Promise<Wire> => {
  const { agents } = (await (await fetch(`${stack.edge().url}/agents${query}`)).json()) as Wire;
  return agents.find((each: Wire) => each.id === id);
};

beforeAll(async () => {
  stack = await startStack({ inProcess: true, nats: { binary: ensureNewerNats() } });
  broker = await connect(stack.natsUrl);
});
afterAll(() => Promise.all([broker?.close(), stack?.stop()]));

describe.concurrent('an agent', () => {
  it('is updated with old and new workers side by side', async ({ expect }) => {
    const old = await host(agent('updated', '1.0.0'), ['--concurrency', '1', '--drain-time', '30s']);
    const waiting = clientOf('updated').send('ask');
    await waiting.outcome();
    const held = await submit('updated', 'hold');
    await until(() => gates.has(held.id));
    await host(agent('updated', '2.0.0'));

    // The card, the workers and the backlog each reach the edge by their own way.
    const oldestFirst = async () => {
      const listing = await listed('updated');
      listing.workers.sort((a, b) => a.version.localeCompare(b.version));
      return listing;
    };
    await expect.poll(oldestFirst, { timeout: 15_000 }).toMatchObject({
      url: stack.agentUrl('updated'),
      card: { version: '2.0.0' },
      backlog: { held: 1 },
      workers: [
        { version: '1.0.0', running: 1, concurrency: 1, draining: false },
        { version: '2.0.0', running: 0 },
      ],
    });
    const stopped = old.stop();
    expect(textOf((await waiting.answer('yes').outcome()).message?.parts)).toBe('2.0.0');
    gates.get(held.id)?.();
    expect(textOf((await clientOf('updated').watch(held.id).outcome()).message?.parts)).toBe('1.0.0');
    await stopped;
  });

  it('takes no new task once retired, and finishes those that it has', async () => {
    await host(agent('retiring'));
    const waiting = clientOf('retiring').send('ask');
    await waiting.outcome();
    expect(await stack.cli(['retire', 'retiring'])).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('retired'),
    });
    await until(async () => !(await listed('retiring')));
    expect(await listed('retiring', '?includeRetired=true')).toHaveProperty('retiredAt');
    await expect(submit('retiring', 'new')).rejects.toThrow(/retired/);
    expect((await waiting.answer('yes').outcome()).state).toBe('completed');

    await setRetired(broker, 'retiring', false);
    await until(() => submit('retiring', 'new'));
    await expect(setRetired(broker, 'misspelt', true)).rejects.toThrow(/no agent misspelt/);
  });

  it("is not held up by another's backlog or full quota, and a full log loses nothing", async () => {
    await provision(broker, 'full', { team: 'one', quota: 1e6 });
    await (await host(agent('full'))).stop();
    await host(agent('neighbour'));
    const accepted: string[] = [];
    // Large messages fill it fast, and small ones then find its very end.
    for (const size of [40_000, 2000, 1]) {
      for (;;) {
        const params = { message: userMessage('x'.repeat(size)), configuration: { returnImmediately: true } };
        const { result, error } = await rpc(stack.agentUrl('full'), 'SendMessage', params);
        if (error) expect(JSON.stringify(error)).toContain('STORAGE_FULL');
        if (error) break;
        accepted.push(result.task.id);
      }
    }
    expect((await clientOf('neighbour').send('hello').outcome()).state).toBe('completed');
    expect((await new TaskLog(broker, 'full').state()).commits).toBe(accepted.length);

    const { code, stdout } = await stack.cli(['status']);
    expect(code).toBe(1);
    expect(stdout).toMatch(/^full +one +1\.0\.0 +0 +0 +\d+ +\d+ +(900|899) kB of 1 MB$/m);
    expect(stdout).toMatch(/^Problem: full: No worker is up, with \d+ turns waiting/m);
    expect(stdout).toMatch(/^Problem: full: TM_LOG_full holds .* tidemark provision full --quota/m);
    expect(stdout).not.toMatch(/Problem: neighbour/);

    await host(agent('full'));
    await provision(broker, 'full', { quota: 10e6 });
    for (const id of accepted)
      await until(async () => (await clientOf('full').get(id)).status.state === State.completed, 45_000);
  });
});

describe.concurrent('provisioning', () => {
  it('keeps what a later call leaves out, and prints all the agents of the team', async () => {
    await provision(broker, 'sibling', { team: 'two' });
    await provision(broker, 'kept', {
      team: 'two',
      quota: 5e6,
      retention: { foldAfter: DAY, expireAfter: 2 * DAY },
    });
    const { stdout } = await stack.cli([
      'provision',
      'kept',
      '--fold-after',
      'never',
      '--remove-after',
      '90d',
    ]);
    expect(stdout).toContain('Team two may run: kept, sibling.');
    expect((await readRegistry(broker)).policyOf('kept')).toEqual({
      team: 'two',
      retention: { expireAfter: 2 * DAY, removeAfter: 90 * DAY },
    });
    expect((await readAgentState(broker, 'kept')).streams.log.limit).toBe(5e6);
  });

  it("refuses another team's agent, and retention out of order", async () => {
    await provision(broker, 'owned', { team: 'three' });
    await expect(provision(broker, 'owned', { team: 'four' })).rejects.toThrow(
      /belongs to team three.*--transfer/,
    );
    const retention = { expireAfter: 2 * DAY, removeAfter: DAY };
    await expect(provision(broker, 'owned', { retention })).rejects.toThrow(
      /--remove-after must not be shorter/,
    );
    expect((await provision(broker, 'owned', { team: 'four', transfer: true })).policy.team).toBe('four');
  });

  it('refuses a quota below what is stored, which the server would meet by deleting commits', async () => {
    await host(agent('large'));
    for (let count = 0; count < 4; count += 1) await submit('large', 'x'.repeat(400_000));
    await expect(provision(broker, 'large', { team: 'five', quota: 1e6 })).rejects.toThrow(
      /--quota must be at least/,
    );
    expect((await readAgentState(broker, 'large')).streams.log.bytes).toBeGreaterThan(1.6e6);
  });

  it('changes no limit when the server cannot reserve the quota', async () => {
    await provision(broker, 'greedy', { team: 'six', quota: 5e6 });
    await expect(provision(broker, 'greedy', { quota: 1e15 })).rejects.toThrow(/reserves 2\.75 PB/);
    expect((await readAgentState(broker, 'greedy')).streams.log.limit).toBe(5e6);
  });

  it('refuses a quota on a server whose full streams drop commits', async ({ skip }) => {
    const nats = await startTestNats();
    const old = await connect(nats.url);
    try {
      skip(!old.nats.info?.version.startsWith('2.9.'), 'the installed nats-server is not that old');
      await expect(provision(old, 'a', { team: 'one', quota: 5e6 })).rejects.toThrow(
        /needs nats-server 2\.10\.5/,
      );
    } finally {
      await old.close();
      await nats.kill();
    }
  });
});
