import { isTerminal } from '#rules/protocol';
import type { TaskEvent } from './events.js';
import type { Unplaced } from './head.js';
import { hasOpenTurn } from './next-work.js';

/** `children`: there are calls to send, or children to cancel. `parent`: there is an outcome to bring back. */
export type Concern = 'children' | 'parent';

const NONE: readonly Concern[] = [];

/** What a commit leaves the outbox to do. */
export function outboxConcerns(
  before: Unplaced | undefined,
  events: TaskEvent[],
  after: Unplaced,
): readonly Concern[] {
  const down = concernsChildren(before, events, after) ? (['children'] as const) : NONE;
  const settles = after.parent && !hasOpenTurn(after) && (!before || hasOpenTurn(before));
  return settles ? ['parent', ...down] : down;
}

/** Whether the task has ended after all of its children. None of its commits then leaves anything to do for them. */
export function outlivedChildren({ status, children }: Unplaced): boolean {
  return !!children && isTerminal(status.state) && children.count === (children.ended?.length ?? 0);
}

function concernsChildren(before: Unplaced | undefined, events: TaskEvent[], after: Unplaced): boolean {
  if (outlivedChildren(after)) return false;
  const [first] = events;
  if (!after.children && !(first?.type === 'aged' && first.calls))
    return after.format === 2 && events.some(({ type }) => type === 'called');
  const ends = isTerminal(after.status.state) && !(before && isTerminal(before.status.state));
  return ends || events.some((event) => event.type === 'called' || mayAbandonCalls(event));
}

function mayAbandonCalls(event: TaskEvent): boolean {
  if (event.type === 'wait-ended') return !event.took && event.step.includes('%call:');
  return event.type === 'try-failed' || event.type === 'step-failed';
}
