import { Mark, type Metadata } from '#rules/protocol';
import type { ParentLink } from './events.js';
import type { TaskHead } from './head.js';

/** What Tidemark adds to a task's metadata from its head. None of it may hold a secret. */

/** A task may wait for thousands of things at once. */
const SHOWN_WAITS = 100;

export function metadataOf(head: TaskHead): Metadata | undefined {
  if (head.format === undefined && !head.parent) return head.metadata;
  const metadata = { ...head.metadata, ...totalsOf(head), ...(head.parent && parentMark(head.parent)) };
  const waits = shownWaits(head);
  if (waits) metadata[Mark.waiting] = waits;
  return Object.keys(metadata).length > 0 ? metadata : undefined;
}

export function shownWaits({ waits }: TaskHead) {
  if (!waits?.length) return undefined;
  return waits
    .slice(0, SHOWN_WAITS)
    .map(({ kind, name, until }) => ({ for: kind, ...(name && { name }), ...(until && { until }) }));
}

/** The marks that outlast the task's end. */
export function totalsOf({ usage, children }: TaskHead): Metadata {
  const { count, tasks } = children ?? {};
  return { ...(usage && { [Mark.usage]: usage }), ...(count ? { [Mark.children]: { count, tasks } } : {}) };
}

export const parentMark = ({ agent, task }: ParentLink): Metadata => ({
  [Mark.parent]: { agent, taskId: task },
});
