import { AgentClient, textOf } from 'tidemark/client';
import { startStack } from '../test/support/index.js';
import { figure, median } from './figures.js';
import { inParallel, scaled, type BenchPart, type Finding } from './part.js';
import { ANSWER, MODEL_CALLS, MODEL_MS } from './tool-loop/script.js';

const FLOOR = 1.15;
/** Both sides are measured as in a process that has been up for a while, with its code compiled. */
const WARM_UP = { loops: 200, atOnce: 20 };
const TASKS_IN_A_ROUND = 5;

async function timed(loop: () => PromiseLike<string | undefined>): Promise<number> {
  const start = performance.now();
  const answer = await loop();
  if (answer !== ANSWER) throw new Error(`The loop answered ${answer}.`);
  return performance.now() - start;
}

/** A tool loop from a client's send to the task's end, against the same loop called in this process. They take turns. */
export const frameworks: BenchPart = async (options) => {
  // Loaded here, so that the other parts' load generator does not carry the frameworks.
  const loops = {
    'ai-sdk': await import('./tool-loop/ai-sdk.js'),
    langgraph: await import('./tool-loop/langgraph.js'),
  };

  const stack = await startStack({
    agents: Object.keys(loops).map((id) => `bench/tool-loop/${id}.ts`),
  });
  try {
    const findings: Finding[] = [];
    for (const [id, { bare }] of Object.entries(loops)) {
      const client = new AgentClient(stack.agentUrl(id));
      const hosted = async () => textOf((await client.send('Go').outcome()).task?.artifacts?.[0]?.parts);
      for (const loop of [bare, hosted])
        await inParallel(scaled(WARM_UP.loops, options), WARM_UP.atOnce, () => timed(loop));
      const pairs: { bare: number; hosted: number }[] = [];
      for (let n = 0; n < options.rounds * scaled(TASKS_IN_A_ROUND, options); n += 1)
        pairs.push({ bare: await timed(bare), hosted: await timed(hosted) });
      const [bareMs, hostedMs] = [
        median(pairs.map((pair) => pair.bare)),
        median(pairs.map((pair) => pair.hosted)),
      ];
      findings.push({
        work: `${id}: a tool loop of ${MODEL_CALLS} model calls of ${MODEL_MS} ms, against the bare framework`,
        measured: `${figure(hostedMs / bareMs)}× (${figure(hostedMs)} ms against ${figure(bareMs)})`,
        floor: { text: `at most ${FLOOR}×`, met: hostedMs / bareMs <= FLOOR },
      });
    }
    return findings;
  } finally {
    await stack.stop();
  }
};
