import type { ListedAgent } from '../api/directory.js';
import { count, number } from '../ui/format.js';

export function Presence({ agent: { workers, retiredAt } }: { agent: ListedAgent }) {
  if (retiredAt) return <span class="presence">Retired</span>;
  if (!workers) return <span class="presence">Workers unknown</span>;
  return (
    <span class="presence" data-tone={workers.length > 0 ? 'good' : 'warn'}>
      {workers.length > 0 ? count(workers.length, 'worker') : 'No workers'}
    </span>
  );
}

export function Capacity({ agent: { workers, backlog } }: { agent: ListedAgent }) {
  const figures = {
    Running: workers?.reduce((sum, { running }) => sum + running, 0),
    Backlog: backlog?.waiting,
    Capacity: workers?.reduce((sum, { concurrency, draining }) => sum + (draining ? 0 : concurrency), 0),
  };
  return (
    <dl class="figures">
      {Object.entries(figures).map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value === undefined ? '–' : number(value)}</dd>
        </div>
      ))}
    </dl>
  );
}
