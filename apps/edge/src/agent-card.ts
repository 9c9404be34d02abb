import type { Registration } from '#log';
import { RESUME_EXTENSION, type AgentCard } from '#protocol';

const RESUME = {
  uri: RESUME_EXTENSION,
  description: 'Numbers each event, and replays a stream exactly from Last-Event-ID.',
  required: false,
};

/** The author's card, with what the edge at `baseUrl` adds. */
export function cardOf({ id, card }: Registration, baseUrl: string): AgentCard {
  const url = `${baseUrl}/agents/${id}`;
  const { streaming = true, extensions = [] } = card.capabilities ?? {};
  return {
    ...card,
    supportedInterfaces: ['JSONRPC', 'HTTP+JSON'].map((protocolBinding) => ({
      url,
      protocolBinding,
      protocolVersion: '1.0',
    })),
    capabilities: {
      streaming,
      pushNotifications: false,
      extendedAgentCard: false,
      extensions: [...extensions.filter(({ uri }) => uri !== RESUME_EXTENSION), RESUME],
    },
  };
}
