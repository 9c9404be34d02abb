import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { startStack } from '../support/index.js';

const asking = (id) => ({
  id,
  card: { name: id, description: 'Asks once.' },
  async run(task) {
    await task.artifact('out').write(`${id} ${task.turn}\n`);
    return task.turn === 1 ? task.ask('Go on?') : 'Done.';
  },
});
let stack;

beforeAll(async () => {
  stack = await startStack({ inProcess: true, agents: [asking('first'), asking('second')] });
});
afterAll(() => stack?.stop());

const tidemark = (...args) => stack.cli([...args, '--url', stack.edge().url]);
const submit = async () => (await tidemark('send', '--agent', 'second', '--detach', 'hi')).stdout.trim();

describe.concurrent('the command line, on an edge with no default agent', () => {
  it("finds a task's agent to watch, get, answer and rerun it", async () => {
    const id = await submit();
    const waiting = { code: 6, stdout: 'second 1\n' };
    expect(await tidemark('watch', id)).toMatchObject(waiting);
    expect(await tidemark('get', id)).toMatchObject(waiting);
    expect(await tidemark('send', '--task', id, 'yes')).toMatchObject({ code: 0, stdout: 'second 2\n' });
    expect(await tidemark('rerun', id)).toMatchObject(waiting);
  });

  it("finds a task's agent to cancel it", async () => {
    const id = await submit();
    expect(await tidemark('cancel', id)).toMatchObject({ code: 0, stderr: `task ${id} is canceled\n` });
  });

  it.for(['unknown', '../../?x=#'])('says that no agent has the task %s', async (id) => {
    expect(await tidemark('get', id)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('No agent on this edge has a task with this id'),
    });
  });

  it.for([
    { args: ['send', 'hi'], problem: 'This edge has no default agent.' },
    { args: ['get', 'some-task', '--agent', 'third'], problem: 'There is no agent "third".' },
  ])('lists the agents when $args cannot pick one', async ({ args, problem }) => {
    expect(await tidemark(...args)).toMatchObject({
      code: 2,
      stderr: `tidemark: ${problem} Give --agent with one of: first, second.\n`,
    });
  });
});
