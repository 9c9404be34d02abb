import { Dice } from './dice.js';
import { ONCE_AGENT, STEPS_AGENT, type Action, type Program, type Say, type Step } from './programs.js';

/**
 * `resume` reconnects with a cursor, `stock` from a snapshot, `blocking` sends again until it has an answer, and
 * `library` is tidemark/client.
 */
export type Style = 'resume' | 'stock' | 'blocking' | 'library';

export interface Job {
  agent: string;
  program: Program;
  sender: Style;
  /** A second client, which joins once the task is acknowledged. */
  watcher: 'resume' | 'stock';
  binding: 'JSONRPC' | 'HTTP+JSON';
  /** Sends each message to a second edge as well, as a retry that overtook its original would. */
  sendsTwice: boolean;
  webhook: boolean;
  cancelAfterMs?: number;
}

export function planJob(seed: number, index: number): Job {
  const dice = new Dice(`${seed}/job/${index}`);
  const once = dice.chance(12);
  let names = 0;
  const say = (artifact: string, lane: string, lines = dice.between(1, 4)): Say => ({
    say: `say${++names}`,
    artifact,
    lane,
    lines,
  });

  function step(artifact: string, lane: string, depth: number): Step {
    const name = `step${++names}`;
    const nests = depth < 2 && dice.chance(30);
    const silent = dice.chance(10);
    const body = nests ? actions(artifact, lane, depth + 1) : silent ? [] : [say(artifact, lane)];
    return { step: name, body, artifact, lane, ...(dice.chance(10) && { throws: true }) };
  }

  function actions(artifact: string, lane: string, depth: number): Action[] {
    return Array.from({ length: dice.between(2, 4 - depth) }, () => {
      if (dice.chance(35)) return say(artifact, lane);
      if (dice.chance(70)) return step(artifact, lane, depth);
      const branch = () => step(dice.chance(50) ? artifact : `side${++names}`, `lane${++names}`, depth + 1);
      return { together: Array.from({ length: dice.between(2, 3) }, branch) };
    });
  }

  const turns = once
    ? [[say('main', 'main', 12)]]
    : Array.from({ length: dice.pick([1, 1, 2, 3]) }, () =>
        dice.chance(12) ? [say('main', 'main', 12)] : [...actions('main', 'main', 0), say('main', 'main')],
      );
  return {
    agent: once ? ONCE_AGENT : STEPS_AGENT,
    program: { job: `job${index}`, turns, pauseMs: dice.pick([0, 20, 100, 250, 400]) },
    sender: dice.pick(['resume', 'resume', 'stock', 'stock', 'blocking', 'library']),
    watcher: dice.pick(['resume', 'stock']),
    binding: dice.pick(['JSONRPC', 'HTTP+JSON']),
    sendsTwice: dice.chance(25),
    webhook: dice.chance(15),
    cancelAfterMs: dice.chance(15) ? dice.pick([0, dice.between(0, 3000)]) : undefined,
  };
}
