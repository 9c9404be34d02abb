import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { rpcResult, scratchDir, until, userMessage } from '../support/index.js';

export const SCRIPTED = 'test/e2e/scripted-agent.js';

/** A message for the scripted agent, with the gate that its `gate` action waits at and what it noted on the way. */
export function script(actions, fields = {}) {
  const folder = scratchDir('script');
  const [trace, gate] = [join(folder, 'trace'), join(folder, 'gate')];
  const withGate = (list) =>
    list.map(([name, ...args]) =>
      name === 'gate' ? [name, gate] : name === 'step' ? [name, args[0], withGate(args[1])] : [name, ...args],
    );
  const notes = (what) =>
    (existsSync(trace) ? readFileSync(trace, 'utf8').split('\n').slice(0, -1) : [])
      .map((line) => JSON.parse(line))
      .filter((note) => note.what === what);
  return {
    message: userMessage('', { parts: [{ data: { trace, actions: withGate(actions) } }], ...fields }),
    open: () => writeFileSync(gate, ''),
    notes,
    noted: (what, nth = 1) => until(() => notes(what)[nth - 1], 40_000, `note ${nth} of "${what}"`),
  };
}

export const send = async (url, { message }, options?) =>
  (await rpcResult(url, 'SendMessage', { message }, options)).task;

export const submit = async (url, { message }, options?) =>
  (await rpcResult(url, 'SendMessage', { message, configuration: { returnImmediately: true } }, options))
    .task;

export const stateOf = (task) => task.status.state.replace('TASK_STATE_', '');

export const textIn = (task, id = 'out') =>
  task.artifacts
    ?.find(({ artifactId }) => artifactId === id)
    ?.parts.map(({ text }) => text)
    .join('');

export const lines = (count) => Array.from({ length: count }, (_, line) => `${line}\n`).join('');

export function taskWhen(url, id, condition) {
  const found = async () => {
    const task = await rpcResult(url, 'GetTask', { id });
    return (typeof condition === 'string' ? stateOf(task) === condition : condition(task)) && task;
  };
  return until(found, 40_000, `task ${id} to be ${condition}`);
}

/** What a stock client makes of a stream, by the specification's rules and none of the product's code. */
export function rebuild(responses) {
  let task;
  for (const { task: snapshot, statusUpdate, artifactUpdate } of structuredClone(responses)) {
    if (snapshot) task = snapshot;
    if (statusUpdate) task.status = statusUpdate.status;
    if (!artifactUpdate) continue;
    const { artifact, append } = artifactUpdate;
    const at = (task.artifacts ??= []).findIndex(({ artifactId }) => artifactId === artifact.artifactId);
    if (append) task.artifacts[at].parts.push(...artifact.parts);
    else task.artifacts[at < 0 ? task.artifacts.length : at] = artifact;
  }
  return task;
}

/** Reads a JSON-RPC stream in the background. `done` resolves at its end, with all its responses. */
export function record(stream) {
  const responses = [];
  const errors = [];
  const done = (async () => {
    for await (const { data } of stream) (data.error ? errors : responses).push(data.error ?? data.result);
    return responses;
  })();
  done.catch(() => undefined);
  return { responses, errors, done, opened: () => until(() => responses[0], 30_000) };
}
