import { setTimeout as sleep } from 'node:timers/promises';
import { defineAgent, type AgentTask, type Content } from 'tidemark/agent';

/** The agent that the official conformance suite expects. docs/protocol.md says how to run it. */

type Behaviour = (task: AgentTask) => Promise<void>;

const file = { filename: 'output.txt', mediaType: 'text/plain' };
const bytes = { raw: Buffer.from('tck'), ...file };

const produces =
  (content: Content): Behaviour =>
  (task) =>
    task.artifact('output').end(content);

const completesAfter =
  (ms: number): Behaviour =>
  async (task) => {
    await sleep(ms, undefined, { signal: task.signal });
    await task.complete('Done after delay');
  };

/** By the start of the message's id. */
const BEHAVIOURS: Record<string, Behaviour> = {
  '': (task) => task.complete('Hello from TCK'),
  'tck-input-required': (task) => task.ask('More input, please'),
  'tck-auth-required': (task) => task.requireAuth('Credentials, please'),
  'tck-reject-task': (task) => task.reject('rejected'),
  'tck-message-response': (task) => task.reply('Direct message response'),
  'tck-artifact-text': produces('Generated text content'),
  'tck-artifact-file': produces(bytes),
  'tck-artifact-file-url': produces({ url: 'https://example.com/output.txt', ...file }),
  'tck-artifact-data': produces({ data: { key: 'value', count: 42 } }),
  'tck-stream-001': produces('Stream hello from TCK'),
  'tck-stream-003': produces('Stream task lifecycle'),
  'tck-stream-ordering-001': produces('Ordered output'),
  'tck-stream-artifact-text': produces('Streamed text content'),
  'tck-stream-artifact-file': produces(bytes),
  'tck-stream-artifact-chunked': async (task) => {
    const output = task.artifact('output');
    await output.write('chunk-1 ');
    await output.end('chunk-2');
  },
  'tck-delayed-complete': completesAfter(2000),
  'test-resubscribe-message-id': completesAfter(4000),
};

const longestFirst = Object.entries(BEHAVIOURS).sort(([a], [b]) => b.length - a.length);

/** `minimal` and `required-extension` are the cards of the suite's second and third runs. */
const variant = process.env.CONFORMANCE_CARD ?? 'full';
const required = { uri: 'urn:a2a:tck:required-extension', required: true };

const card = {
  name: 'Conformance agent',
  description: 'Does what the id of each message asks for.',
  skills: [{ id: 'conformance', name: 'Conformance', description: 'Scripted answers', tags: ['test'] }],
  defaultInputModes: ['text/plain', 'application/json'],
  capabilities: {
    streaming: variant !== 'minimal',
    extensions: variant === 'required-extension' ? [required] : [],
  },
};

export default defineAgent({
  id: 'conformance',
  card,
  extendedCard: variant === 'minimal' ? undefined : card,
  // The suite sends different messages under one id.
  dedupe: 'header-only',
  replies: 'task-or-message',
  run: (task) => longestFirst.find(([prefix]) => task.message.messageId.startsWith(prefix))?.[1](task),
});
