import { Inject, Injectable } from '@nestjs/common';
import { callerAt, type Identity } from '#features/auth';
import { reportSchedules, type ScheduleReport } from '#features/schedules';
import type { AgentState } from '#features/teams';
import type { AgentCard } from '#rules/protocol';
import { Broker } from '#stores/jetstream';
import { TaskLog } from '#stores/log';
import { Registry, type Registration } from '#stores/registry';
import { AgentStates } from './agent-states.js';
import { Cards } from './cards.js';

export interface Listing {
  id: string;
  url: string;
  card: AgentCard;
  retiredAt?: string;
  /** Whether the caller may use the agent. Only then does it see what follows. */
  granted: boolean;
  team?: string;
  /** These two are absent while the broker cannot say. */
  workers?: Omit<AgentState['workers'][number], 'id'>[];
  backlog?: AgentState['backlog'];
  whileBusy?: Registration['whileBusy'];
  schedules?: ScheduleReport[];
}

@Injectable()
export class Directory {
  constructor(
    @Inject(Broker) private readonly broker: Broker,
    @Inject(Registry) private readonly registry: Registry,
    @Inject(AgentStates) private readonly states: AgentStates,
    @Inject(Cards) private readonly cards: Cards,
  ) {}

  list(
    identity: Identity | undefined,
    host: string | undefined,
    includeRetired: boolean,
  ): Promise<Listing[]> {
    const baseUrl = this.cards.baseUrl(host);
    const listings = this.registry
      .list()
      .map((listed) => ({ listed, ...this.registry.policyOf(listed.id) }))
      .filter(({ retiredAt }) => retiredAt === undefined || includeRetired)
      .map(async ({ listed, team, retiredAt }): Promise<Listing> => {
        const { id } = listed;
        const granted = identity !== undefined && callerAt(identity, id) !== undefined;
        const state = granted ? await this.states.of(id) : undefined;
        // After the wait for the workers, in which the card of one that has just started can arrive.
        const registration = (await this.registry.find(id)) ?? listed;
        const card = await this.cards.public({ id, registration }, host);
        const listing = { id, url: `${baseUrl}/agents/${id}`, card, retiredAt, granted };
        if (!granted) return listing;
        const { whileBusy } = registration;
        const schedules = await this.schedulesOf(registration);
        // A worker's id holds its host's name, which is for operators.
        const workers = state?.workers.map(({ id: _, ...worker }) => worker);
        return { ...listing, team, workers, backlog: state?.backlog, whileBusy, schedules };
      });
    return Promise.all(listings);
  }

  /** Without their times while the broker cannot say. */
  private async schedulesOf({ id, schedules }: Registration): Promise<ScheduleReport[] | undefined> {
    if (!schedules?.length) return undefined;
    if (this.registry.policyOf(id).retiredAt) return schedules;
    return reportSchedules(new TaskLog(this.broker, id), schedules).catch(() => schedules);
  }
}
