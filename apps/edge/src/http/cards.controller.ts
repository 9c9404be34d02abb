import { Controller, Get, Inject, Param, Req } from '@nestjs/common';
import type { Request } from 'express';
import type { AgentCard } from '#protocol';
import { cardOf } from '../agent-card.js';
import { SETTINGS, type EdgeSettings } from '../settings.js';
import { Agents } from '../tasks/agents.js';

export const baseUrlOf = (request: Request, { publicUrl }: EdgeSettings) =>
  publicUrl ?? `http://${request.get('host')}`;

@Controller()
export class CardsController {
  constructor(
    @Inject(Agents) private readonly agents: Agents,
    @Inject(SETTINGS) private readonly settings: EdgeSettings,
  ) {}

  @Get('.well-known/agent-card.json')
  async defaultCard(@Req() request: Request): Promise<AgentCard> {
    return cardOf((await this.agents.getDefault()).registration, baseUrlOf(request, this.settings));
  }

  @Get(['agents/:agent/.well-known/agent-card.json', 'agents/:agent'])
  async card(@Param('agent') id: string, @Req() request: Request): Promise<AgentCard> {
    return cardOf((await this.agents.get(id)).registration, baseUrlOf(request, this.settings));
  }
}
