import { hasOpenTurn, nextWork, ownerDigest, type Unplaced } from '#rules/task';
import type { Headers } from '#stores/jetstream';
import { Header, type Need } from './entry.js';

export function needOf(head: Unplaced | undefined): Need | undefined {
  const work = head && nextWork(head);
  return work && { format: head.format ?? 1, ...work };
}

export function marksOf(head: Unplaced, need: Need | undefined): Headers | undefined {
  if (!need) return hasOpenTurn(head) ? { [Header.waits]: '1' } : undefined;
  return need.at || head.run?.worker || head.run?.held
    ? undefined
    : { [Header.owner]: ownerDigest(head.owner) };
}
