import { EDGE } from '../api/edge.js';
import { Observable } from '../ui/observable.js';

const BASE = new URL('console', EDGE).pathname;

type Place =
  | { page: 'agents' | 'tasks' | 'missing' }
  | { page: 'agent'; agent: string }
  | { page: 'send'; agent: string; id: string }
  | { page: 'task'; agent: string; id: string; timeline: boolean };

/** A page keeps its state for as long as `key` stays the same. */
export type Route = Place & { key: string; query: URLSearchParams };

type Query = Record<string, string | number | undefined>;

function path(segments: string[], query: Query = {}): string {
  const given = Object.entries(query).flatMap(([name, value]) => (value ? [[name, String(value)]] : []));
  const search = new URLSearchParams(given).toString();
  return `${BASE}/${segments.map(encodeURIComponent).join('/')}${search && `?${search}`}`;
}

export const paths = {
  agents: () => path([]),
  agent: (agent: string, contextId?: string) => path(['agents', agent], { contextId }),
  send: (agent: string, id: string) => path(['agents', agent, 'send', id]),
  tasks: (query?: Query) => path(['tasks'], query),
  task: (agent: string, id: string) => path(['agents', agent, 'tasks', id]),
  timeline: (agent: string, id: string, generation?: number) =>
    path(['agents', agent, 'tasks', id, 'timeline'], { generation }),
};

function placeOf([section, agent, kind, id, view, ...rest]: string[]): Place {
  if (section === 'tasks' && !agent) return { page: 'tasks' };
  if ((section ?? 'agents') !== 'agents' || rest.length > 0) return { page: 'missing' };
  if (!agent) return { page: 'agents' };
  if (!kind) return { page: 'agent', agent };
  if (kind === 'send' && id && !view) return { page: 'send', agent, id };
  if (kind === 'tasks' && id && (view ?? 'timeline') === 'timeline') {
    return { page: 'task', agent, id, timeline: view !== undefined };
  }
  return { page: 'missing' };
}

function currentRoute(): Route {
  const segments = location.pathname.slice(BASE.length).split('/').filter(Boolean).map(decodeURIComponent);
  return {
    ...placeOf(segments),
    key: segments.slice(0, 4).join('/'),
    query: new URLSearchParams(location.search),
  };
}

export const route = new Observable(currentRoute());

export function navigate(to: string, { replace = false } = {}): void {
  const before = route.value.key;
  history[replace ? 'replaceState' : 'pushState'](null, '', to);
  route.set(currentRoute());
  if (route.value.key === before) return;
  scrollTo(0, 0);
  document.querySelector('main')?.focus({ preventScroll: true });
}

addEventListener('popstate', () => route.set(currentRoute()));

// Plain anchors throughout, so that a new tab, a copied link and the keyboard all work as they do anywhere.
addEventListener('click', (event) => {
  const link = (event.target as Element).closest('a');
  const modified = event.metaKey || event.ctrlKey || event.shiftKey || event.altKey;
  if (!link || modified || link.target || !link.href.startsWith(`${location.origin}${BASE}/`)) return;
  event.preventDefault();
  navigate(link.href, { replace: link.href === location.href });
});
