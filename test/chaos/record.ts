import type { Wire } from '../support/sse.js';
import type { Job } from './jobs.js';
import type { Execution } from './programs.js';

/** What one connection brought: a stream's frames, or a call's one answer. */
export interface Sighting {
  /** The `Last-Event-ID` that it was opened with. */
  cursor?: number;
  frames: { id?: number; response: Wire }[];
}

/** One client's connections, in order. */
export interface Witness {
  name: string;
  sightings: Sighting[];
  /** It read to the task's end, so its frames must add up to the whole task. */
  follows: boolean;
}

export interface JobRecord {
  job: Job;
  /** The ids of the messages that an edge acknowledged. */
  acknowledged: string[];
  taskId?: string;
  witnesses: Witness[];
  /** The bodies that its webhook received, in order. */
  notifications: Wire[];
  /** GetTask's answer from each edge, and the task as ListTasks gives it, once all was quiet. */
  fetched: Wire[];
  listed?: Wire;
}

/** All that the checker judges. It is plain JSON, and is kept when a run fails. */
export interface RunRecord {
  jobs: JobRecord[];
  /** The text of each message in the broker, by task, in the stream's order. */
  log: Record<string, string[]>;
  executions: Execution[];
  /** What `tidemark rebuild --check` said. */
  rebuild: { code: number | string; output: string };
  /** Errors that no retry should meet, clients that never finished, and processes that ended unasked. */
  surprises: string[];
}
