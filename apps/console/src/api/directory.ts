import type { AgentCard } from 'tidemark/client';
import { getJson } from './edge.js';
import { usePolled } from './use-polled.js';

export interface ListedAgent {
  id: string;
  url: string;
  card: AgentCard;
  team?: string;
  retiredAt?: string;
  /** These two are absent while the edge cannot reach the broker. */
  workers?: { version: string; running: number; concurrency: number; draining: boolean }[];
  backlog?: { waiting: number; held: number };
}

/** With the retired ones, whose tasks can still be read. */
export async function listAgents(signal?: AbortSignal): Promise<ListedAgent[]> {
  return (await getJson<{ agents: ListedAgent[] }>('agents', { includeRetired: 'true' }, signal)).agents;
}

export const useAgents = () => usePolled('agents', listAgents);
