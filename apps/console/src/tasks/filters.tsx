import { stateName, type TaskState } from 'tidemark/client';
import { listAgents, useAgents } from '../api/directory.js';
import { isMissing } from '../api/edge.js';
import { readEvents } from '../api/history.js';
import { navigate, paths } from '../shell/router.js';
import { Icon } from '../ui/icon.js';
import { Notice } from '../ui/notice.js';
import { STATES } from '../ui/state-badge.js';
import { useAction } from '../ui/use-job.js';

export const FILTERS = ['agent', 'state', 'within', 'contextId', 'owner'] as const;
export type Filter = Partial<Record<(typeof FILTERS)[number], string>>;

export const PERIODS = new Map([
  ['hour', 3_600_000],
  ['day', 24 * 3_600_000],
  ['week', 7 * 24 * 3_600_000],
  ['month', 30 * 24 * 3_600_000],
]);

const UUID = /[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}/i;

/** An id does not say whose task it is, so each agent is asked. */
async function agentWith(taskId: string): Promise<string | undefined> {
  const found = await Promise.all(
    (await listAgents()).map(({ id: agent }) =>
      readEvents({ agent, taskId }, { pageSize: 1 }).then(
        () => agent,
        (error: Error) => (isMissing(error) ? undefined : Promise.reject(error)),
      ),
    ),
  );
  return found.find(Boolean);
}

export function Filters({ filter, owners }: { filter: Filter; owners: boolean }) {
  const agents = useAgents().value?.map(({ id }) => id) ?? [];
  const { run, busy, error } = useAction();
  const change = (changes: Filter) => navigate(paths.tasks({ ...filter, ...changes }), { replace: true });

  const find = (form: HTMLFormElement) => {
    const typed = (name: string) => (new FormData(form).get(name) as string | null)?.trim();
    run(async () => {
      const taskId = UUID.exec(typed('id') ?? '')?.[0].toLowerCase();
      const agent = taskId && (await agentWith(taskId));
      if (agent) navigate(paths.task(agent, taskId));
      else change({ contextId: typed('id'), owner: typed('owner') });
    });
  };

  const choice = (name: keyof Filter, label: string, any: string, options: string[][]) => (
    <select
      aria-label={label}
      value={filter[name] ?? ''}
      onChange={(event) => change({ [name]: event.currentTarget.value })}
    >
      <option value="">{any}</option>
      {options.map(([value, text = value]) => (
        <option key={value} value={value}>
          {text}
        </option>
      ))}
    </select>
  );
  const states = Object.entries(STATES).map(([state, { label }]) => [stateName(state as TaskState), label]);
  return (
    <>
      <form
        class="filters"
        role="search"
        onSubmit={(event) => {
          event.preventDefault();
          find(event.currentTarget);
        }}
      >
        <label class="search">
          <Icon name={busy ? 'spinner' : 'search'} />
          <input
            key={filter.contextId}
            data-main-field
            name="id"
            aria-label="Task or context id"
            placeholder="Task or context id, then Enter"
            autocomplete="off"
            defaultValue={filter.contextId}
          />
        </label>
        {owners && (
          <input
            key={filter.owner}
            name="owner"
            aria-label="Owner"
            placeholder="Owner"
            defaultValue={filter.owner}
          />
        )}
        {choice(
          'agent',
          'Agent',
          'All agents',
          [...new Set([...agents, filter.agent ?? []].flat())].map((id) => [id]),
        )}
        {choice('state', 'State', 'Any state', states)}
        {choice(
          'within',
          'Last status',
          'Any time',
          [...PERIODS.keys()].map((name) => [name, `Past ${name}`]),
        )}
        <button hidden />
        {Object.values(filter).some(Boolean) && <a href={paths.tasks()}>Clear</a>}
      </form>
      {error && (
        <Notice tone="bad" title="Cannot look for that id.">
          {error.message}
        </Notice>
      )}
    </>
  );
}
