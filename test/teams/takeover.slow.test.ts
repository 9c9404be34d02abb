import { expect, it } from 'vitest';
import { accountConfig } from '#features/teams';
import { script, SCRIPTED, submit, taskWhen, textIn } from '../e2e/script.js';
import { scriptedAgent } from '../e2e/scripted-agent.js';
import { ensureNewerNats, startStack } from '../support/index.js';
import { startAccounts } from './accounts.js';

it.concurrent.for([
  ['the installed server', () => undefined],
  ['a newer server', ensureNewerNats],
])(
  "a team's task goes on long before the lease of its killed worker is over, on %s",
  async ([, binary], context) => {
    const { nats, urlAs } = await startAccounts(accountConfig('search', ['scripted'], 'TIDEMARK'), binary());
    const stack = await startStack({ natsUrl: urlAs('platform'), inProcess: ['edge', 'projector'] });
    context.onTestFinished(() => stack.stop().finally(() => nats.kill()));
    await stack.cli(['provision', 'scripted', '--team', 'search', '--lease', '10m']);
    const asTeam = { env: { NATS_URL: urlAs('search') }, args: ['--drain-time', '0'] };
    const holder = await stack.add('worker', { agents: [SCRIPTED], ...asTeam });
    await stack.serves('scripted');
    const url = stack.agentUrl('scripted');
    const run = script([['step', 'first', [['write', 'a']]], ['gate'], ['write', 'b']]);
    const { id } = await submit(url, run);
    await run.noted('at gate');
    await stack.add('worker', { agents: [scriptedAgent({})], ...asTeam });

    await holder.kill();
    run.open();
    expect(textIn(await taskWhen(url, id, 'COMPLETED'))).toBe('ab');
    expect([run.notes('started').length, run.notes('step first').length]).toEqual([2, 1]);
  },
);
