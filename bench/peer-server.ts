// The SDK's own server, set up as its guide does. With DATABASE_URL it uses the Postgres store, else memory.
import { AgentCard } from '@a2a-js/sdk';
import { DefaultRequestHandler, InMemoryTaskStore } from '@a2a-js/sdk/server';
import { DatabaseTaskStore } from '@a2a-js/sdk/server/database';
import { jsonRpcHandler, UserBuilder } from '@a2a-js/sdk/server/express';
import express from 'express';
import { Kysely, PostgresDialect } from 'kysely';
import pg from 'pg';
import agent from './executor.js';

/** One for each of the benchmark's clients, so that no request waits for a connection. */
const CONNECTIONS = 32;

function postgresStore(connectionString: string) {
  const pool = new pg.Pool({ connectionString, max: CONNECTIONS, idleTimeoutMillis: 0 });
  return new DatabaseTaskStore(new Kysely({ dialect: new PostgresDialect({ pool }) }));
}

const { DATABASE_URL, PORT } = process.env;
const url = `http://127.0.0.1:${PORT}/agents/${agent.id}`;
const card = AgentCard.fromJSON({
  ...agent.card,
  version: '1',
  capabilities: { streaming: true },
  supportedInterfaces: [{ url, protocolBinding: 'JSONRPC', protocolVersion: '1.0' }],
  defaultInputModes: ['text/plain'],
  defaultOutputModes: ['text/plain'],
});
const store = DATABASE_URL ? postgresStore(DATABASE_URL) : new InMemoryTaskStore();
const requestHandler = new DefaultRequestHandler(card, store, agent.executor);

express()
  .use(`/agents/${agent.id}`, jsonRpcHandler({ requestHandler, userBuilder: UserBuilder.noAuthentication }))
  .listen(Number(PORT), '127.0.0.1', () => console.log('listening'));
