import { z } from 'zod';
import { databaseSettings, natsSettings, roleSettings, setting } from '#settings';

export const edgeSettings = z.object({
  port: setting.port.default(4100).meta({ description: 'HTTP port (default 4100)', value: 'port' }),
  host: setting.text
    .default('127.0.0.1')
    .meta({ description: 'address to listen on (default 127.0.0.1)', value: 'address' }),
  publicUrl: setting.httpUrl
    .optional()
    .meta({ description: "address that cards advertise (default: the request's Host)", value: 'url' }),
  defaultAgent: setting.agentId
    .optional()
    .meta({ description: 'agent whose card is at /.well-known/agent-card.json', value: 'id' }),
  keepAlive: setting.duration
    .refine((ms) => ms >= 100 && ms <= 15_000, 'must be from 100ms to 15s')
    .prefault('10s')
    .meta({ description: 'longest silence on a stream (default 10s)', value: 'duration' }),
  drainTime: setting.duration
    .prefault('10s')
    .meta({ description: 'how long requests may go on after SIGTERM (default 10s)', value: 'duration' }),
  ...natsSettings,
  ...databaseSettings,
  ...roleSettings,
});

export type EdgeSettings = z.output<typeof edgeSettings>;

/** Nest tokens. */
export const SETTINGS = 'settings';
export const LOGGER = 'logger';
