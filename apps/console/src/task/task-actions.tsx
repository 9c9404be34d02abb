import { useState } from 'preact/hooks';
import { isTerminal, type Task } from 'tidemark/client';
import { clientOf } from '../api/edge.js';
import { rerunTask } from '../send/start-task.js';
import { paths } from '../shell/router.js';
import { Dialog } from '../ui/dialog.js';
import { Icon } from '../ui/icon.js';
import type { useAction } from '../ui/use-job.js';

interface Props {
  agent: string;
  task: Task;
  action: ReturnType<typeof useAction>;
}

export function TaskActions({ agent, task, action: { run, busy } }: Props) {
  const [confirming, setConfirming] = useState(false);

  if (isTerminal(task.status.state)) {
    const hasMessage = task.history?.some(({ role }) => role === 'ROLE_USER');
    return (
      <div class="tools">
        <a class="button" href={paths.agent(agent, task.contextId)} title="Start a new task in this context">
          Follow up
        </a>
        <button
          type="button"
          disabled={busy || !hasMessage}
          title={hasMessage ? 'Send the first message again, as a new task' : 'Its message is no longer kept'}
          onClick={() => run(() => rerunTask({ agent, taskId: task.id }))}
        >
          <Icon name="rerun" /> Rerun
        </button>
      </div>
    );
  }

  const close = () => setConfirming(false);
  const cancel = () => {
    close();
    run(() => clientOf(agent, { retryForMs: 5000 }).cancel(task.id));
  };
  return (
    <div class="tools">
      <button type="button" disabled={busy} onClick={() => setConfirming(true)}>
        <Icon name={busy ? 'spinner' : 'stop'} /> Cancel
      </button>
      {confirming && (
        <Dialog title="Cancel this task?" onClose={close}>
          <p class="muted">
            The agent is stopped, and the task cannot be continued. What it has produced so far is kept.
          </p>
          <footer>
            <button type="button" onClick={close}>
              Keep it
            </button>
            <button type="button" class="danger" onClick={cancel}>
              Cancel the task
            </button>
          </footer>
        </Dialog>
      )}
    </div>
  );
}
