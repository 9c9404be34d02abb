import { Module, type DynamicModule } from '@nestjs/common';
import { Broker, Registry } from '#log';
import { Snapshots } from '#snapshots';
import { consoleControllers } from './console/index.js';
import { directoryControllers } from './directory/index.js';
import { historyControllers } from './history/index.js';
import { CardsController } from './http/cards.controller.js';
import { HttpCalls } from './http/http-calls.js';
import { JsonRpcController } from './http/json-rpc.controller.js';
import { RestController } from './http/rest.controller.js';
import { Operations } from './operations.js';
import { LOGGER, SETTINGS, type EdgeSettings } from './settings.js';
import { Agents } from './tasks/agents.js';

export interface EdgeParts {
  settings: EdgeSettings;
  broker: Broker;
  registry: Registry;
  snapshots: Snapshots;
  agents: Agents;
}

@Module({
  // Routes are tried in this order, so the busiest comes first and the catch-all last.
  controllers: [
    JsonRpcController,
    CardsController,
    ...directoryControllers,
    ...historyControllers,
    ...consoleControllers,
    RestController,
  ],
  providers: [HttpCalls, Operations],
})
export class EdgeModule {
  static on({ settings, broker, registry, snapshots, agents }: EdgeParts): DynamicModule {
    return {
      module: EdgeModule,
      providers: [
        { provide: SETTINGS, useValue: settings },
        { provide: LOGGER, useValue: broker.logger },
        { provide: Broker, useValue: broker },
        { provide: Registry, useValue: registry },
        { provide: Snapshots as never, useValue: snapshots },
        { provide: Agents, useValue: agents },
      ],
    };
  }
}
