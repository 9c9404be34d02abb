// Nothing in this folder imports the product: it knows the commit format and the A2A rules from their documents.
import type { Wire } from '../../support/sse.js';

/** What a client can know of a task, as far as the checker compares it. */
export interface View {
  id?: string;
  status?: { state: string; timestamp: string; parts?: Wire[] };
  artifacts: Record<string, Wire[]>;
}

export const NOTHING: View = { artifacts: {} };

export const isTerminal = (state: string | undefined): boolean =>
  /^TASK_STATE_(COMPLETED|FAILED|CANCELED|REJECTED)$/.test(state ?? '');

const statusOf = ({ state, timestamp, message }: Wire) => ({ state, timestamp, parts: message?.parts });

export function viewOf({ id, status, artifacts = [] }: Wire): View {
  const entries = artifacts.map(({ artifactId, parts }: Wire) => [artifactId, parts]);
  return { id, status: statusOf(status), artifacts: Object.fromEntries(entries) };
}

/** A frame without what extensions add, and with its defaults spelled out. */
export function gistOf({ task, statusUpdate, artifactUpdate }: Wire): Wire {
  if (task) return viewOf(task);
  if (statusUpdate) return { id: statusUpdate.taskId, status: statusOf(statusUpdate.status) };
  const { taskId: id, artifact, append = false, lastChunk = false } = artifactUpdate ?? {};
  return { id, artifact, append, lastChunk };
}

/** A Task replaces everything. A chunk adds its parts if it has `append`, and otherwise replaces its artifact. */
export function apply(view: View, { task, statusUpdate, artifactUpdate }: Wire): View {
  if (task) return viewOf(task);
  if (statusUpdate) return { ...view, status: statusOf(statusUpdate.status) };
  if (!artifactUpdate) return view;
  const { artifactId, parts } = artifactUpdate.artifact;
  const before = artifactUpdate.append ? (view.artifacts[artifactId] ?? []) : [];
  return { ...view, artifacts: { ...view.artifacts, [artifactId]: [...before, ...parts] } };
}

/** One task's log, read by the checker. */
export class Replay {
  readonly commits: Wire[];
  /** Each with its commit, and the turn and attempt in force. */
  readonly events: Wire[] = [];
  /** By generation: the frame that has it, and the task after that frame. */
  readonly frames: Wire[] = [undefined];
  readonly views: View[] = [NOTHING];

  constructor(readonly texts: string[]) {
    this.commits = texts.map((text) => JSON.parse(text));
    let [turn, attempt] = [0, 0];
    for (const commit of this.commits) {
      for (const event of commit.events) {
        if (event.request) [turn, attempt] = [turn + 1, 0];
        if (event.type === 'claimed') attempt = event.attempt;
        this.events.push({ ...event, commit, turn, attempt });
        const frame = frameOf(event, commit);
        if (!frame) continue;
        this.views.push(apply(this.last, frame));
        this.frames.push(frame);
      }
    }
  }

  get last(): View {
    return this.views.at(-1) ?? NOTHING;
  }

  /** The ids of the messages that started its turns. */
  get messageIds(): string[] {
    return this.events.flatMap(({ request }) => request?.message.messageId ?? []);
  }

  /** By name, which is the end of a path such as `deploy#1/upload#1`. */
  get steps(): Map<string, { began: Wire[]; ended: Wire[] }> {
    const steps = new Map<string, { began: Wire[]; ended: Wire[] }>();
    for (const event of this.events.filter(({ type }) => type.startsWith('step-'))) {
      const name = /([^/]+)#\d+$/.exec(event.step)?.[1] ?? event.step;
      const step = steps.get(name) ?? { began: [], ended: [] };
      step[event.type === 'step-began' ? 'began' : 'ended'].push(event);
      steps.set(name, step);
    }
    return steps;
  }
}

function frameOf(
  { type, state, message, artifact, append, lastChunk }: Wire,
  { task: taskId, at: timestamp }: Wire,
) {
  const submitted = { state: 'TASK_STATE_SUBMITTED', timestamp };
  if (type === 'submitted') return { task: { id: taskId, status: submitted } };
  if (type === 'followed-up') return { statusUpdate: { taskId, status: submitted } };
  if (type === 'status') return { statusUpdate: { taskId, status: { state, message, timestamp } } };
  return type === 'artifact' ? { artifactUpdate: { taskId, artifact, append, lastChunk } } : undefined;
}
