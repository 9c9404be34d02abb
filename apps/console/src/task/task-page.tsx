import { useState } from 'preact/hooks';
import { isTerminal, type AgentCard, type Task } from 'tidemark/client';
import { useAgents } from '../api/directory.js';
import { clientOf, explain } from '../api/edge.js';
import type { TaskRef } from '../api/history.js';
import { gistOf } from '../content/messages.js';
import { paths } from '../shell/router.js';
import { TimelineView } from '../timeline/timeline-view.js';
import { CopyButton } from '../ui/copy-button.js';
import { shortId } from '../ui/format.js';
import { Notice, useTitle } from '../ui/notice.js';
import { StateBadge, STATES } from '../ui/state-badge.js';
import { Ago } from '../ui/time.js';
import { useAction, useJob } from '../ui/use-job.js';
import { Answer } from './answer.js';
import { NoTask } from './no-task.js';
import { Overview } from './overview.js';
import { TaskActions } from './task-actions.js';
import { TaskNotices } from './task-notices.js';
import { useLiveTask, type Connection } from './use-live-task.js';

const CONNECTIONS: Record<Connection, string> = {
  connecting: 'Connecting',
  live: 'Live',
  reconnecting: 'Reconnecting',
  offline: 'Offline',
  closed: 'Stream closed',
};

const openingOf = (task: Task | undefined) => task?.history?.find(({ role }) => role === 'ROLE_USER');

export function TaskPage({
  agent,
  taskId,
  timeline,
  query,
}: TaskRef & { timeline: boolean; query: URLSearchParams }) {
  const { task, connection, outage, error } = useLiveTask({ agent, taskId });
  const [card, setCard] = useState<AgentCard>();
  useJob(async (signal) => setCard(await clientOf(agent, { retryForMs: Infinity }).card({ signal })), []);
  const action = useAction();
  const title = gistOf(openingOf(task)?.parts) || `Task ${shortId(taskId)}`;
  useTitle(task ? `${STATES[task.status.state].label}: ${title.slice(0, 60)}` : title);

  if (!task) return <NoTask agent={agent} taskId={taskId} error={error} outage={outage} />;
  const finished = isTerminal(task.status.state);
  return (
    <div class="page">
      <header class="page-head">
        <nav class="crumbs" aria-label="Breadcrumb">
          <a href={paths.tasks()}>Tasks</a> <a href={paths.agent(agent)}>{card?.name ?? agent}</a>
        </nav>
        <div class="title-row">
          <h1 dir="auto">{title}</h1>
          <span role="status" aria-label="Task state">
            <StateBadge state={task.status.state} />
          </span>
          <TaskActions agent={agent} task={task} action={action} />
        </div>
        <Facts agent={agent} task={task} />
      </header>
      <div class="tabs">
        <nav aria-label="Views">
          <a href={paths.task(agent, taskId)} aria-current={timeline ? undefined : 'page'}>
            Overview
          </a>
          <a href={paths.timeline(agent, taskId)} aria-current={timeline ? 'page' : undefined}>
            Timeline
          </a>
        </nav>
        <span class="connection" data-connection={connection} role="status" aria-label="Connection">
          {CONNECTIONS[connection]}
        </span>
      </div>
      {error && (
        <Notice tone="bad" title="This page has stopped following the task. Reload it.">
          {error.message}
        </Notice>
      )}
      {outage && (
        <Notice tone="warn" title={explain(outage)}>
          The task is not affected. This page will catch up from where it stopped.
        </Notice>
      )}
      {action.error && (
        <Notice tone="bad" title="That did not work.">
          {explain(action.error)}
        </Notice>
      )}
      {task.status.state === 'TASK_STATE_SUBMITTED' && <NoWorker agent={agent} />}
      <TaskNotices task={task} />
      {timeline ? (
        <TimelineView agent={agent} taskId={taskId} generation={Number(query.get('generation'))} />
      ) : (
        <Overview task={task} follow={!finished}>
          <Answer agent={agent} task={task} card={card} />
        </Overview>
      )}
    </div>
  );
}

function Facts({ agent, task }: { agent: string; task: Task }) {
  const references = openingOf(task)?.referenceTaskIds ?? [];
  return (
    <dl class="facts">
      <div>
        <dt>Task</dt>
        <dd>
          <code>{task.id}</code>
          <CopyButton what="the task's id" text={() => task.id} />
        </dd>
      </div>
      <div>
        <dt>Context</dt>
        <dd>
          <a class="mono" href={paths.tasks({ agent, contextId: task.contextId })} title={task.contextId}>
            {task.contextId.length > 24 ? shortId(task.contextId) : task.contextId}
          </a>
        </dd>
      </div>
      {references.length > 0 && (
        <div>
          <dt>Refers to</dt>
          {references.map((id) => (
            <dd key={id}>
              <a class="mono" href={paths.task(agent, id)} title={id}>
                {shortId(id)}
              </a>
            </dd>
          ))}
        </div>
      )}
      {task.status.timestamp && (
        <div>
          <dt>Last status</dt>
          <dd>
            <Ago at={task.status.timestamp} />
          </dd>
        </div>
      )}
    </dl>
  );
}

function NoWorker({ agent }: { agent: string }) {
  const listed = useAgents().value?.find(({ id }) => id === agent);
  if (listed?.workers?.length !== 0) return null;
  return (
    <Notice tone="warn" icon="clock" title="No worker is up for this agent.">
      The task is safely recorded, and starts when one is.
    </Notice>
  );
}
