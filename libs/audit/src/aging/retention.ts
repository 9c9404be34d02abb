import type { AgentPolicy, TaskLog } from '#log';
import type { PageKey, Snapshots } from '#snapshots';
import type { Actor, AgeStage } from '#task';
import { inLanes } from '../lanes.js';
import { ageTask } from './age-task.js';
import { stagesBefore } from './aged-event.js';

export type Retention = NonNullable<AgentPolicy['retention']>;

const ACTOR: Actor = { role: 'system', id: 'retention' };
const LANES = 4;

/**
 * Takes each task that is due to its stage, and gives how many it moved. The snapshots only suggest tasks: the log
 * decides, so late snapshots cannot override a hold. `retention` is asked again for each task, since a pass over a
 * backlog is long, and a policy that was a mistake must stop when it is withdrawn.
 */
export async function applyRetention(
  log: TaskLog,
  snapshots: Snapshots,
  retention: () => Retention | undefined,
): Promise<number> {
  const faulty = new Set((await snapshots.faults(log.agent)).map(({ taskId }) => taskId));
  const stages = [
    ['removed', 'removeAfter'],
    ['expired', 'expireAfter'],
    ['folded', 'foldAfter'],
  ] as const;
  let moved = 0;
  for (const [stage, setting] of stages) {
    const endedBy = () => Date.now() - (retention()?.[setting] ?? Infinity);
    await inLanes(dueFor(stage, log.agent, snapshots, endedBy), LANES, async ({ id }) => {
      if (faulty.has(id)) return;
      if ((await ageTask(log, id, { stage, actor: ACTOR, endedBy: endedBy() })) === 'done') moved += 1;
    });
  }
  return moved;
}

async function* dueFor(stage: AgeStage, agent: string, snapshots: Snapshots, endedBy: () => number) {
  // Fixed at the start, or a steady flow of due tasks would keep the other stages waiting for ever.
  const limit = endedBy();
  if (limit < 0) return;
  for (const from of stagesBefore(stage)) {
    let page: PageKey[] = [];
    do {
      page = await snapshots.endedBy(agent, from, limit, page.at(-1));
      for (const task of page) {
        if (Date.parse(task.at) > endedBy()) return;
        yield task;
      }
    } while (page.length > 0);
  }
}
