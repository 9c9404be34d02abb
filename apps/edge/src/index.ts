import { once } from 'node:events';
import type { Server } from 'node:http';
import { isIPv6, type AddressInfo } from 'node:net';
import { NestFactory } from '@nestjs/core';
import type { NestExpressApplication } from '@nestjs/platform-express';
import { Broker, Registry, untilReady } from '#log';
import { createLogger, nestLogger, type Role } from '#platform';
import { UsageError } from '#settings';
import { Snapshots } from '#snapshots';
import { drain } from './drain.js';
import { EdgeModule } from './edge.module.js';
import { ErrorFilter } from './http/error-filter.js';
import type { EdgeSettings } from './settings.js';
import { Agents } from './tasks/agents.js';

export async function startEdge(settings: EdgeSettings): Promise<Role> {
  const logger = createLogger('edge', settings.logLevel);
  const broker = await Broker.connect(settings, 'edge', logger);
  const registry = await untilReady(broker, () => new Registry(broker).load());
  const snapshots = await Snapshots.open(settings, logger);
  const agents = new Agents(registry, broker, snapshots, settings.defaultAgent);
  const stopping = new AbortController();
  const following = registry.follow(stopping.signal);

  const module = EdgeModule.on({ settings, broker, registry, snapshots, agents });
  const app = await NestFactory.create<NestExpressApplication>(module, {
    logger: nestLogger(logger),
    bodyParser: false,
    abortOnError: false,
  });
  app.disable('x-powered-by');
  app.useGlobalFilters(new ErrorFilter(logger));
  await app.init();
  const server: Server = app.getHttpServer();
  const close = async () => {
    stopping.abort();
    await app.close();
    await Promise.all([broker.close(), snapshots.close(), following]);
  };

  const url = await listen(server, settings).catch(async (error: unknown) => {
    await close();
    throw error;
  });
  return {
    url,
    // Without Postgres an edge still does all but ListTasks, so it stays in rotation.
    problems: async () => ((await broker.answers(1000)) ? [] : ['NATS does not answer']),
    async stop() {
      await drain(server, agents, settings.drainTime);
      await close();
    },
  };
}

async function listen(server: Server, { host, port }: EdgeSettings): Promise<string> {
  // Longer than the idle time of common load balancers, which would otherwise reuse a connection as it closes.
  server.keepAliveTimeout = 75_000;
  await once(server.listen({ host, port, backlog: 4096 }), 'listening').catch((error: unknown) => {
    throw new UsageError(`Cannot listen on --host ${host}, --port ${port}: ${(error as Error).message}`);
  });
  return `http://${isIPv6(host) ? `[${host}]` : host}:${(server.address() as AddressInfo).port}`;
}
