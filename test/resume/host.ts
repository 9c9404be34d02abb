import { randomUUID } from 'node:crypto';
import type { AgentTask } from '#public/agent';
import { ArtifactSet, RESUME_EXTENSION, isTerminal, resumeMarkOf, textOf } from '#rules/protocol';
import { CARD, Puppet } from '../client/puppet.js';
import { rpcResult, sseFrames, startStack, until, userMessage } from '../support/index.js';
import type { SseFrame, StackOptions, Wire } from '../support/index.js';

export const RESUME = { 'A2A-Extensions': RESUME_EXTENSION };
export const after = (cursor: number | string) => ({ ...RESUME, 'Last-Event-ID': `${cursor}` });

export type Host = Awaited<ReturnType<typeof startHost>>;
type Script = (task: AgentTask) => Promise<void>;

/** Two edges and two agents: `puppet`, which a test steers, and `script`, which runs a function at its own pace. */
export async function startHost({ agents = [], ...options }: StackOptions = {}) {
  const puppet = new Puppet();
  const scripts = new Map<string, Script>();
  const stack = await startStack({
    edges: 2,
    inProcess: true,
    agents: [
      { id: 'puppet', card: CARD, executor: puppet.executor, replies: 'task-or-message' },
      { id: 'script', card: CARD, run: (task: AgentTask) => scripts.get(task.text)!(task) },
      ...agents,
    ],
    ...options,
  });

  const cueFor = (script: Script) => {
    const cue = randomUUID();
    scripts.set(cue, script);
    return cue;
  };
  const start = (script: Script) => submit(stack.agentUrl('script'), cueFor(script));
  return { stack, puppet, cueFor, start };
}

export async function submit(url: string, text: string, fields = {}): Promise<string> {
  const params = { message: userMessage(text, fields), configuration: { returnImmediately: true } };
  return (await rpcResult(url, 'SendMessage', params)).task.id;
}

export const getTask = (url: string, id: string, headers = {}) =>
  rpcResult(url, 'GetTask', { id }, { headers });

export function taskWhen(url: string, id: string, condition: (task: Wire) => boolean): Promise<Wire> {
  return until(() => getTask(url, id).then((task) => condition(task) && task), 45_000, String(condition));
}

export const finished = (url: string, id: string) =>
  taskWhen(url, id, ({ status }) => isTerminal(status.state));

/** SubscribeToTask over HTTP+JSON, with the response unread. */
export const subscribe = (url: string, id: string, headers = {}, query = '') =>
  fetch(`${url}/tasks/${id}:subscribe${query}`, { headers: { 'A2A-Version': '1.0', ...headers } });

export const framesAfter = async (url: string, id: string, cursor: number | string) =>
  sseFrames(await subscribe(url, id, after(cursor)));

export const markOf = ({ data }: SseFrame) => resumeMarkOf(data.result ?? data);

/** A frame in a word or two: `task`, a chunk's text, or a state and its message. */
export function gist({ data }: Pick<SseFrame, 'data'>): string {
  const { task, statusUpdate, artifactUpdate } = data.result ?? data;
  if (task) return 'task';
  if (artifactUpdate) return textOf(artifactUpdate.artifact.parts);
  const { state, message } = statusUpdate.status;
  return `${state.replace('TASK_STATE_', '')} ${textOf(message?.parts)}`.trim();
}

/** The artifacts that A2A's ordinary rule gives for these StreamResponses. */
export function rebuild(responses: Wire[]) {
  let artifacts = new ArtifactSet();
  for (const { task, artifactUpdate } of responses) {
    if (task) artifacts = new ArtifactSet(task.artifacts);
    if (artifactUpdate) artifacts.add(artifactUpdate.artifact, artifactUpdate.append);
  }
  return artifacts.list();
}

export const numbers = (from: number, to: number) =>
  Array.from({ length: to - from + 1 }, (_, at) => from + at);

/** A point in a script that the test lets it pass. */
export function gate() {
  let open!: () => void;
  const opened = new Promise<void>((resolve) => (open = resolve));
  return { open, opened };
}
