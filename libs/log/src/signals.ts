import { RequestStrategy } from 'nats';
import type { TaskLog } from './task-log.js';

/**
 * - `holds`: do you still run this task?
 * - `yield`: stop writing for a moment, so that a cancel can get in.
 * - `check`: someone else has written to the task; look at its head.
 */
export interface WorkerSignal {
  type: 'holds' | 'yield' | 'check';
  taskId: string;
}

export interface WorkerPresence {
  id: string;
  version: string;
  running: number;
  concurrency: number;
  draining: boolean;
}

/** Messages between processes that are not stored. Any may be lost, so none decides anything: the log does. */
export class Signals {
  constructor(private readonly log: TaskLog) {}

  /** Whether the worker says that it has the task. Undefined if it did not answer. */
  ask(worker: string, signal: WorkerSignal, timeoutMs: number): Promise<boolean | undefined> {
    return this.request(`${this.log.names.worker}.${worker}`, signal, timeoutMs);
  }

  tell(worker: string, signal: WorkerSignal): void {
    this.log.broker.publish(`${this.log.names.worker}.${worker}`, JSON.stringify(signal));
  }

  /** Each `serve…` method's result unsubscribes. */
  serveWorker(worker: string, answer: (signal: WorkerSignal) => Promise<boolean>): () => void {
    return this.serve(`${this.log.names.worker}.${worker}`, answer);
  }

  /** The workers that answer within `waitMs`. */
  async rollCall(waitMs = 200): Promise<WorkerPresence[]> {
    const workers: WorkerPresence[] = [];
    const options = { strategy: RequestStrategy.Timer, maxWait: waitMs };
    try {
      for await (const reply of await this.log.broker.nats.requestMany(this.log.names.roll, '{}', options)) {
        if (reply.data.length > 0) workers.push(reply.json());
      }
    } catch {
      // No responders: there are no workers.
    }
    return workers;
  }

  serveRollCall(presence: () => WorkerPresence): () => void {
    return this.serve(this.log.names.roll, presence);
  }

  /** Whether any edge has had a watcher for the task within the last `withinMs`. */
  async isWatched(taskId: string, withinMs: number, timeoutMs: number): Promise<boolean> {
    return (await this.request(this.log.names.watched, { taskId, withinMs }, timeoutMs)) === true;
  }

  /** Only an edge that has had a watcher answers, since the asker takes the first answer. */
  serveWatched(watched: (taskId: string, withinMs: number) => boolean): () => void {
    return this.serve(this.log.names.watched, ({ taskId, withinMs }: { taskId: string; withinMs: number }) =>
      watched(taskId, withinMs) ? true : undefined,
    );
  }

  private request(subject: string, body: object, timeoutMs: number): Promise<boolean | undefined> {
    return this.log.broker.request(subject, JSON.stringify(body), undefined, timeoutMs).then(
      (reply) => reply.string() === 'true',
      () => undefined,
    );
  }

  private serve(subject: string, answer: (body: never) => unknown): () => void {
    const { nats, logger } = this.log.broker;
    const subscription = nats.subscribe(subject, {
      callback: (error, message) => {
        if (error) return;
        Promise.resolve()
          .then(() => answer(message.json<never>()))
          .then((result) => result !== undefined && message.respond(JSON.stringify(result)))
          .catch((failure: unknown) => logger.warn({ err: failure, subject }, 'could not answer a signal'));
      },
    });
    return () => subscription.unsubscribe();
  }
}
