import { json } from 'node:stream/consumers';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { textOf } from '#public/client';
import { State } from '#rules/protocol';
import { listen } from '../client/listen.js';
import { SECRET, writeKeys } from '../protocol/support/keys.js';
import { startWebhooks, type Webhooks } from '../protocol/support/webhook.js';
import {
  rpcResult,
  rpcStream,
  startStack,
  until,
  userMessage,
  type Role,
  type Stack,
  type Wire,
} from '../support/index.js';

const TRACE = '4bf92f3577b34da6a3ce929d0e0e4736';
const CALLER_SPAN = '00f067aa0ba902b7';
const AGENT = '{agent="observed"}';
const headers = { Authorization: 'Bearer private-key' };

let stack: Stack;
let webhooks: Webhooks;
let collector: Awaited<ReturnType<typeof listen>>;
const spans: Wire[] = [];

beforeAll(async () => {
  webhooks = await startWebhooks();
  collector = await listen((request, response) => {
    void json(request).then(({ resourceSpans }: Wire) => {
      for (const { resource, scopeSpans } of resourceSpans) {
        const service = resource.attributes.find(({ key }: Wire) => key === 'service.name').value.stringValue;
        spans.push(
          ...scopeSpans.flatMap((scope: Wire) => scope.spans).map((span: Wire) => ({ ...span, service })),
        );
      }
      response.end('{}');
    });
  });
  const keys = writeKeys({ 'private-key': { subject: 'ann' }, stranger: { agents: ['other'] } });
  stack = await startStack({
    agents: ['test/teams/observed-agent.js'],
    notifiers: 1,
    edgeArgs: ['--api-keys', keys],
    workerArgs: ['--lease', '500ms'],
    env: {
      TIDEMARK_OPS_PORT: '0',
      TIDEMARK_LOG_LEVEL: 'debug',
      TIDEMARK_SECRET: SECRET,
      TIDEMARK_ALLOW_WEBHOOKS: '127.0.0.1',
      OTEL_EXPORTER_OTLP_ENDPOINT: collector.url,
      OTEL_BSP_SCHEDULE_DELAY: '50',
    },
  });
});

afterAll(async () => {
  await stack?.stop();
  webhooks?.stop();
  collector?.stop();
});

const ops = (role: Role, path: string) => fetch(`http://127.0.0.1:${role.opsPort}${path}`);
const roles = () => [stack.edge(), stack.worker(), stack.projector(), stack.notifier()];
const call = (method: string, params: object, more = {}) =>
  rpcResult(stack.agentUrl('observed'), method, params, { headers: { ...headers, ...more } });
const send = async (text: string, configuration = {}, more = {}) =>
  (await call('SendMessage', { message: userMessage(`${text} private-input`), configuration }, more)).task;

async function metric(role: Role, series: string): Promise<number | undefined> {
  const lines = (await (await ops(role, '/metrics')).text()).split('\n');
  const line = lines.find((each) => each.startsWith(`tidemark_${series} `));
  return line === undefined ? undefined : Number(line.split(' ').at(-1));
}
const reaches = (role: Role, series: string, value: number | undefined) =>
  until(async () => (await metric(role, series)) === value, 30_000, `${series} to be ${value}`);

describe('a running deployment', () => {
  it('follows a trace from the request through the log into the agent and the webhook', async () => {
    const hook = webhooks.add((response, received) =>
      response.writeHead(received.length === 1 ? 500 : 200).end(),
    );
    const authentication = { scheme: 'Bearer', credentials: 'private-token' };
    const configuration = { taskPushNotificationConfig: { url: hook.url, authentication } };
    const task = await send('hello', configuration, { traceparent: `00-${TRACE}-${CALLER_SPAN}-01` });

    const spanOf = (service: string) =>
      until(() => spans.find((span) => span.traceId === TRACE && span.service === `tidemark-${service}`));
    const [request, run, webhook] = await Promise.all(['edge', 'worker', 'notifier'].map(spanOf));
    expect(request).toMatchObject({ name: 'SendMessage', parentSpanId: CALLER_SPAN });
    expect(run).toMatchObject({ name: 'run', parentSpanId: request.spanId });
    expect(textOf(task.artifacts[0].parts)).toContain(`00-${TRACE}-${run.spanId}-01`);
    expect(webhook).toMatchObject({ name: 'webhook', parentSpanId: request.spanId });
    expect(hook.received[0]?.headers.traceparent).toBe(`00-${TRACE}-${webhook.spanId}-01`);
  });

  it('counts outcomes, latencies and webhook failures, and logs a failure under its task id', async () => {
    const { id } = await send('throw');
    for (const outcome of ['completed', 'agent-error'])
      await reaches(stack.worker(), `runs_total{agent="observed",outcome="${outcome}"}`, 1);
    await reaches(stack.worker(), `run_seconds_count${AGENT}`, 2);
    await reaches(stack.worker(), `queue_seconds_count${AGENT}`, 2);
    await reaches(stack.edge(), 'request_seconds_count{operation="SendMessage",outcome="ok"}', 2);
    await reaches(stack.notifier(), 'webhook_deliveries_total{agent="observed",outcome="failed"}', 1);
    expect(stack.worker().logs).toContainEqual(
      expect.objectContaining({
        level: 'error',
        taskId: id,
        err: expect.objectContaining({ message: 'out of cheese' }),
      }),
    );
  });

  it('lists workers and backlog only to a caller who may use the agent, and cards to anyone', async () => {
    const list = (key?: string) =>
      fetch(`${stack.edge().url}/agents`, { headers: key ? { Authorization: `Bearer ${key}` } : {} });
    const fieldsFor = async (key?: string) =>
      Object.keys(((await (await list(key)).json()) as Wire).agents[0]);
    expect(await fieldsFor()).toEqual(['id', 'url', 'card', 'granted']);
    expect(await fieldsFor('stranger')).toEqual(['id', 'url', 'card', 'granted']);
    expect(await fieldsFor('private-key')).toEqual(['id', 'url', 'card', 'granted', 'workers', 'backlog']);
    expect((await list('wrong')).status).toBe(401);
  });

  it('shows the backlog with no worker up, a projector that has stopped, and then the takeover', async () => {
    const { id } = await send('hang', { returnImmediately: true });
    const frames = rpcStream(stack.agentUrl('observed'), 'SubscribeToTask', { id }, { headers });
    await frames.next();
    await reaches(stack.edge(), `open_streams${AGENT}`, 1);
    await until(async () => (await call('GetTask', { id })).artifacts);
    await stack.worker().kill();
    stack.projector().pause();
    await send('queued', { returnImmediately: true });
    await reaches(stack.edge(), `backlog${AGENT}`, 2);
    await reaches(stack.edge(), `workers${AGENT}`, 0);

    const { code, stdout } = await stack.cli(['status', '--json']);
    expect([code, JSON.parse(stdout).findings.map(({ message }: Wire) => message)]).toEqual([
      1,
      [
        'No projector is up.',
        expect.stringMatching(/No worker is up, with 2 turns/),
        expect.stringMatching(/behind and not moving/),
      ],
    ]);

    stack.projector().resume();
    await stack.worker().restart();
    await until(async () => (await call('GetTask', { id })).status.state === State.completed, 30_000);
    await frames.return();
    await reaches(stack.worker(), `takeovers_total${AGENT}`, 1);
    await reaches(stack.edge(), `backlog${AGENT}`, 0);
    await reaches(stack.edge(), `open_streams${AGENT}`, 0);
    await reaches(stack.projector(), `projector_lag_commits${AGENT}`, 0);
  });

  it('is alive but not ready while NATS is down, and reports no backlog that it cannot know', async () => {
    const allAnswer = (path: string, status: number) =>
      Promise.all(roles().map((role) => until(async () => (await ops(role, path)).status === status)));
    await allAnswer('/readyz', 200);
    await stack.nats.kill();
    await Promise.all([allAnswer('/readyz', 503), allAnswer('/healthz', 200)]);
    await reaches(stack.edge(), `backlog${AGENT}`, undefined);
    await stack.nats.restart();
    await allAnswer('/readyz', 200);
  });

  it('has put no content or secret in a log or a span, and only JSON in its logs', () => {
    for (const { output, logs } of roles()) {
      expect(output).not.toContain('private-');
      expect(output.trimEnd().split('\n')).toHaveLength(logs.length);
    }
    expect(JSON.stringify(spans)).not.toContain('private-');
  });
});
