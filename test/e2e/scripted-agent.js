import { appendFileSync, existsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';

/** Performs the actions in a message's first part: `{ data: { trace, actions: [[name, ...arguments], …] } }`. */
async function perform(task, actions, note) {
  const out = task.artifact('out');
  const known = {
    write: (text, id = 'out') => task.artifact(id).write(text),
    replace: (text) => out.replace(text),
    end: (text) => out.end(text),
    echo: () => task.artifact('echo').end(task.message.parts.slice(1)),
    status: (text) => task.status(text),
    ask: (text, remember) => task.ask(text, { remember }),
    requireAuth: (text) => task.requireAuth(text),
    reply: (text) => task.reply(text),
    note,
    throw: (text) => Promise.reject(new Error(text)),
    die: (upToAttempt) => task.attempt <= upToAttempt && process.kill(process.pid, 'SIGKILL'),
    async count(to, everyMs) {
      for (let line = 0; line < to; line += 1) {
        await out.write(`${line}\n`);
        if (everyMs) await sleep(everyMs);
      }
    },
    /** Waits until the test creates the file. */
    async gate(file) {
      note('at gate');
      while (!existsSync(file)) await sleep(10, null, { signal: task.signal });
    },
    step: (name, inside) =>
      task.step(name, async ({ idempotencyKey }) => {
        note(`step ${name}`, { idempotencyKey });
        await perform(task, inside, note);
        return `result of ${name}`;
      }),
    async report() {
      const { history, artifacts, memory, turn, caller } = task;
      const ids = (tasks) => tasks.map(({ id }) => id);
      const related = {
        earlier: ids(await task.earlierTasks()),
        referenced: ids(await task.referencedTasks()),
      };
      await task
        .artifact('report')
        .replace({ data: { messages: history.length, artifacts, memory, turn, caller, ...related } });
    },
  };
  for (const [name, ...args] of actions) await known[name](...args);
}

export function scriptedAgent(options) {
  return {
    id: 'scripted',
    card: { name: 'Scripted', description: 'Does what the message says.', defaultInputModes: ['*/*'] },
    async run(task) {
      const { trace, actions = [] } = task.message.parts[0].data ?? {};
      const note = (what, more) => {
        const line = { what, pid: process.pid, attempt: task.attempt, caller: task.caller.subject, ...more };
        if (trace) appendFileSync(trace, `${JSON.stringify(line)}\n`);
      };
      task.signal.addEventListener('abort', () => note('aborted', { why: task.signal.reason.why }));
      note('started');
      await perform(task, actions, note);
    },
    ...options,
  };
}

export default scriptedAgent(JSON.parse(process.env.SCRIPTED_AGENT ?? '{}'));
