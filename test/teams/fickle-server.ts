import { AgentCard } from '@a2a-js/sdk';
import { DefaultRequestHandler, InMemoryTaskStore } from '@a2a-js/sdk/server';
import { UserBuilder, agentCardHandler, jsonRpcHandler } from '@a2a-js/sdk/server/express';
import express from 'express';
import { listen } from '../client/listen.js';
import { CARD, Puppet } from '../client/puppet.js';

/** The official SDK's server, which refuses "refuse", hangs up on "hang up", and can be made to forget a task. */
export async function startFickleServer({ ownContexts = false } = {}) {
  const [app, puppet, forgotten] = [express(), new Puppet(), new Set<string>()];
  const hangUps: unknown[] = [];
  const server = await listen(app);
  const card = AgentCard.fromJSON({
    ...CARD,
    capabilities: { streaming: true },
    supportedInterfaces: [{ url: `${server.url}/rpc`, protocolBinding: 'JSONRPC', protocolVersion: '1.0' }],
  });
  const store = new InMemoryTaskStore();
  const load = store.load.bind(store);
  store.load = async (id, context) => (forgotten.has(id) ? undefined : load(id, context));
  const requestHandler = new DefaultRequestHandler(card, store, puppet.executor);

  app.use('/.well-known/agent-card.json', agentCardHandler({ agentCardProvider: requestHandler }));
  app.use('/rpc', express.json(), ({ body: { id, params } }, response, next) => {
    const { contextId, parts } = params.message ?? {};
    if (parts?.[0].text === 'hang up') return void hangUps.push(response.destroy());
    const foreign = ownContexts && contextId && !puppet.turns.some(({ ids }) => ids.contextId === contextId);
    if (!foreign && parts?.[0].text !== 'refuse') return next();
    response.json({ jsonrpc: '2.0', id, error: { code: -32602, message: 'Not that.' } });
  });
  app.use('/rpc', jsonRpcHandler({ requestHandler, userBuilder: UserBuilder.noAuthentication }));
  return { ...server, puppet, hangUps, forget: (taskId: string) => forgotten.add(taskId) };
}
