import { stateName, type TaskState } from 'tidemark/client';
import { Icon, type IconName } from './icon.js';

export const STATES: Record<TaskState, { label: string; icon: IconName }> = {
  TASK_STATE_SUBMITTED: { label: 'Submitted', icon: 'clock' },
  TASK_STATE_WORKING: { label: 'Working', icon: 'spinner' },
  TASK_STATE_INPUT_REQUIRED: { label: 'Needs input', icon: 'ask' },
  TASK_STATE_AUTH_REQUIRED: { label: 'Needs authorization', icon: 'lock' },
  TASK_STATE_COMPLETED: { label: 'Completed', icon: 'check' },
  TASK_STATE_FAILED: { label: 'Failed', icon: 'cross' },
  TASK_STATE_REJECTED: { label: 'Rejected', icon: 'stop' },
  TASK_STATE_CANCELED: { label: 'Canceled', icon: 'stop' },
};

export function StateBadge({ state }: { state: TaskState }) {
  return (
    <span class="badge" data-state={stateName(state)}>
      <Icon name={STATES[state].icon} />
      {STATES[state].label}
    </span>
  );
}
