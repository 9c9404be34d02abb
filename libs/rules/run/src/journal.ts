import type { Task } from '#rules/protocol';
import type { SavedAt, SavedEvent, TaskEvent, TaskHead } from '#rules/task';
import type { TaskRecord } from './task-record.js';

/** Where a run's events go: the log in a worker, an array in a unit test. */
export interface Journal {
  /** The stream sequence of the task's last stored commit. */
  readonly storedSeq: number;
  /** Queues events that must be stored together. `json` is their text, joined by commas. */
  write(events: TaskEvent[], json: string): void;
  /** Resolves when there is room for more, or when no more will be stored. Undefined if there is room now. */
  room(): Promise<void> | undefined;
  /** Resolves when all that was written so far is stored, or when it never will be. The run has then been stopped. */
  flushed(): Promise<void>;
  /** The task as it is stored now. */
  reread(): Promise<TaskRecord>;
}

export interface Clock {
  now(): number;
  /** Calls `listener` no sooner than `time`. The result cancels that. */
  at(time: number, listener: () => void): () => void;
}

/** Finds what the tasks of one owner's context have saved. The values themselves are in those tasks' logs. */
export interface ContextStore {
  latest(head: TaskHead): Promise<{ at?: SavedAt; revision: number }>;
  /** False if the latest is no longer at `revision`. */
  move(head: TaskHead, at: SavedAt, revision: number): Promise<boolean>;
  /** Undefined once its task has been erased or has expired. */
  read(at: SavedAt): Promise<SavedEvent | undefined>;
}

/** The owner's other tasks. */
export interface RelatedTasks {
  earlier(head: TaskHead, limit: number): Promise<Task[]>;
  byIds(head: TaskHead, ids: string[]): Promise<Task[]>;
  /** What that task's runs last remembered. */
  memoryOf?(head: TaskHead, id: string): Promise<unknown>;
}
