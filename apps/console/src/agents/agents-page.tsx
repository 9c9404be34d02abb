import { useAgents, type ListedAgent } from '../api/directory.js';
import { session } from '../api/session.js';
import { paths } from '../shell/router.js';
import { Empty, LoadFailure, Loading, useTitle } from '../ui/notice.js';
import { Capacity, Presence } from './capacity.js';

const SKILLS_SHOWN = 4;

export function AgentsPage() {
  const { value: agents, error } = useAgents();
  useTitle('Agents');
  return (
    <div class="page">
      <header class="page-head">
        <h1>Agents</h1>
        <p class="muted">Choose one to see what it does and send it a message.</p>
      </header>
      {error && <LoadFailure what="the agents" error={error} stale={agents !== undefined} />}
      {!agents && !error && <Loading />}
      {agents?.length === 0 && (
        <div class="panel vacant">
          <Empty icon="agent" title={session.value.signedIn ? 'No agents that you may use' : 'No agents yet'}>
            {session.value.signedIn && 'Ask an operator which agents your key or token is granted. '}
            An agent appears here as soon as a worker registers it:{' '}
            <code>tidemark worker --agent ./my-agent.ts</code>
          </Empty>
        </div>
      )}
      <div class="agent-grid">
        {agents
          ?.toSorted((a, b) => Number(!!a.retiredAt) - Number(!!b.retiredAt))
          .map((agent) => (
            <AgentTile key={agent.id} agent={agent} />
          ))}
      </div>
    </div>
  );
}

function AgentTile({ agent }: { agent: ListedAgent }) {
  const { id, card, team } = agent;
  return (
    <article class="panel agent-tile" aria-label={card.name}>
      <div class="about">
        <div class="title-row">
          <h2>
            <a class="covers" data-row href={paths.agent(id)}>
              {card.name}
            </a>
          </h2>
          <Presence agent={agent} />
        </div>
        <small class="muted">{[id, card.version, team].filter(Boolean).join(' · ')}</small>
        <p>{card.description}</p>
        <ul class="tags" aria-label="Skills">
          {card.skills.slice(0, SKILLS_SHOWN).map((skill, index) => (
            <li key={index}>{skill.name}</li>
          ))}
          {card.skills.length > SKILLS_SHOWN && <li>+{card.skills.length - SKILLS_SHOWN}</li>}
        </ul>
      </div>
      <Capacity agent={agent} />
    </article>
  );
}
