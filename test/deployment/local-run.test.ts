import { randomUUID } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { GrpcTransportFactory } from '@a2a-js/sdk/client/grpc';
import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest';
import type { Server } from '#support/local-stores';
import {
  collect,
  query,
  rpcResult,
  rpcStream,
  run,
  startTestPostgres,
  until,
  userMessage,
  type Wire,
} from '../support/index.js';
import { canInstallCheckers, installCheckers } from './checkers.js';
import { composeContainers, readCompose } from './compose.js';
import { buildImage } from './image.js';
import { kubernetesContainers, readKustomization } from './kubernetes.js';
import { LocalNetwork, type Container } from './local-network.js';
import { operatorFolder } from './operator-folder.js';

const SETTLE_MS = 120_000;

describe.runIf(canInstallCheckers)('docker/, run as local processes', () => {
  let image: string;
  let folder: string;
  let postgres: Server;
  let network: LocalNetwork;
  let agentUrl: string;
  let auth: { headers: Record<string, string> };

  const tidemark = (...args: string[]) => run(join(image, 'usr/local/bin/tidemark'), args);
  const get = (host: string, port: number, path: string) =>
    fetch(`http://${network.addressOf(host)}:${port}${path}`);
  const send = async (message: object) => (await rpcResult(agentUrl, 'SendMessage', { message }, auth)).task;
  /** As a client does while a server is away: the same message, until it is accepted. */
  const resend = (message: object) => until(() => send(message), SETTLE_MS);

  async function approve() {
    const { id: taskId } = await resend(userMessage('Deploy'));
    const { status, artifacts } = await resend(userMessage('yes', { taskId }));
    expect([status.state, artifacts[0].parts[0].data.by]).toEqual(['TASK_STATE_COMPLETED', 'tester']);
    return taskId;
  }

  async function ready(host: string) {
    const { env, argv } = network.container(host);
    if (argv[0] === 'nginx') return;
    const probe = () =>
      env.TIDEMARK_OPS_PORT
        ? get(host, Number(env.TIDEMARK_OPS_PORT), '/readyz')
        : get(host, 8222, '/healthz');
    await until(async () => (await probe()).ok, SETTLE_MS).catch(() => {
      throw new Error(`${host} is not ready:\n${network.logOf(host)}`);
    });
  }

  /** Everything at once, on empty stores. */
  async function deploy(containers: Container[], entrance: string) {
    await query(postgres.url, 'DROP DATABASE IF EXISTS tidemark WITH (FORCE)');
    await query(postgres.url, 'CREATE DATABASE tidemark');
    network = new LocalNetwork(containers, image, new URL(postgres.url).host);
    agentUrl = `http://${network.addressOf(entrance)}:4100/agents/approval`;
    for (const { host } of containers) await network.start(host);
    for (const { host } of containers) await ready(host);
  }

  beforeAll(async () => {
    await installCheckers();
    [image, folder, postgres] = await Promise.all([buildImage(), operatorFolder(), startTestPostgres()]);
    const [env, keys] = [join(folder, '.env'), join(folder, 'api-keys.json')];
    const password = `POSTGRES_PASSWORD=${new URL(postgres.url).password}`;
    writeFileSync(env, readFileSync(env, 'utf8').replace(/^POSTGRES_PASSWORD=.*/m, password));
    const { key } = JSON.parse(await tidemark('key', 'tester', '--api-keys', keys, '--json'));
    auth = { headers: { Authorization: `Bearer ${key}` } };
  });
  afterAll(() => postgres?.stop());
  afterEach(({ task }) => {
    if (task.result?.state !== 'fail') return;
    for (const { host } of network?.containers ?? []) console.error(host, network.logOf(host).slice(-4000));
  });

  test("the image holds no build tool, and a team's agent in any folder of it can import tidemark", async () => {
    await expect(run('ls', [join(image, 'opt/tidemark/node_modules/vitest')])).rejects.toThrow(
      /No such file/,
    );
    await tidemark('init', join(image, 'agent'));
    const tsx = join(image, 'opt/tidemark/node_modules/.bin/tsx');
    expect(await run(tsx, ['--test', 'agent.test.ts'], { cwd: join(image, 'agent') })).toMatch(/pass 4\b/);
  });

  describe('Compose', () => {
    let services: Wire;
    beforeAll(async () => {
      const project = await readCompose(folder);
      services = project.services;
      await deploy(composeContainers(project), 'balancer');
    });
    afterAll(() => network?.killAll());

    test('a task runs through the balancer for the holder of a key, and for nobody else', async () => {
      const id = await approve();
      const { tasks } = await rpcResult(agentUrl, 'ListTasks', {}, auth);
      expect(tasks.map((task: Wire) => task.id)).toEqual([id]);
      expect((await fetch(`${agentUrl}/tasks/${id}`, { headers: { 'A2A-Version': '1.0' } })).status).toBe(
        401,
      );
    });

    test('the balancer serves gRPC and the console', async () => {
      const id = await approve();
      const balancer = network.addressOf('balancer');
      const client = await new GrpcTransportFactory().create(`${balancer}:4101`, {} as never);
      const serviceParameters = { ...auth.headers, 'A2A-Version': '1.0' };
      expect((await client.getTask({ id, tenant: 'approval' }, { serviceParameters })).id).toBe(id);
      const page = await get('balancer', 4100, '/console');
      expect([page.status, await page.text()]).toEqual([200, expect.stringContaining('<script')]);
    });

    test('the balancer passes a large request, and a stream as it is written', async () => {
      const parts = [{ text: 'Deploy' }, { raw: Buffer.alloc(2 ** 21).toString('base64') }];
      expect((await resend(userMessage('', { parts }))).status.state).toBe('TASK_STATE_INPUT_REQUIRED');
      const { id } = await resend(userMessage('Deploy'));
      const stream = rpcStream(agentUrl, 'SubscribeToTask', { id }, auth);
      expect((await stream.next()).value?.data.result.task.id).toBe(id);
      await send(userMessage('no', { taskId: id }));
      expect((await collect(stream)).at(-1)?.data.result.statusUpdate.status.state).toBe(
        'TASK_STATE_REJECTED',
      );
    });

    test("a role's health check passes while it runs, and fails once it has stopped", async () => {
      const [, , ...args] = services.projector.healthcheck.test;
      const check = () =>
        run(
          process.execPath,
          args.map((arg: string) => arg.replace('127.0.0.1', network.addressOf('projector'))),
        );
      await check();
      await network.stop('projector');
      await expect(check()).rejects.toThrow();
      await network.start('projector');
      await ready('projector');
    });

    test('tasks are kept and new ones run with an edge, a worker and a NATS node killed', async () => {
      const { id: taskId } = await resend(userMessage('Deploy'));
      await Promise.all(['edge-1', 'worker-1', 'nats-1'].map((host) => network.stop(host, 'SIGKILL')));
      expect((await resend(userMessage('yes', { taskId }))).status.state).toBe('TASK_STATE_COMPLETED');
      await approve();
    });

    test('every role stops cleanly within its grace', async () => {
      const hosts = ['edge-2', 'worker-2', 'projector', 'notifier'];
      expect(await Promise.all(hosts.map((host) => network.stop(host)))).toEqual([0, 0, 0, 0]);
    });
  });

  describe('Kubernetes', () => {
    let objects: Wire[];
    beforeAll(async () => {
      objects = await readKustomization(folder);
      await deploy(kubernetesContainers(objects), 'edge-pod');
    });
    afterAll(() => network?.killAll());

    test('a task runs, and every probe passes', async () => {
      await approve();
      const probed = [];
      for (const { kind, metadata, spec } of objects.filter((object) => object.spec?.template)) {
        const host =
          kind === 'Deployment' ? `${metadata.name}-pod` : `${metadata.name}-0.${spec.serviceName}`;
        const [{ ports, startupProbe, livenessProbe, readinessProbe }] = spec.template.spec.containers;
        for (const probe of [startupProbe, livenessProbe, readinessProbe].filter((some) => some?.httpGet)) {
          const { containerPort } = ports.find(({ name }: Wire) => name === probe.httpGet.port);
          probed.push((await get(host, containerPort, probe.httpGet.path)).status);
        }
      }
      expect(probed).toEqual(Array(15).fill(200));
    });

    test('the NATS nodes sync every write, and hold three copies of the log', async () => {
      const jsz = await (await get('nats-0.nats', 8222, '/jsz?streams=true&config=true')).json();
      const streams = jsz.account_details.flatMap((account: Wire) => account.stream_detail ?? []);
      expect(jsz.config.sync_always).toBe(true);
      expect(streams.map(({ name }: Wire) => name)).toContain('TM_LOG_approval');
      expect(new Set(streams.map(({ config }: Wire) => config.num_replicas))).toEqual(new Set([3]));
    });

    test('the NATS nodes are no older than the image that they stand in for', async () => {
      const { spec } = objects.find(
        ({ kind, metadata }) => kind === 'StatefulSet' && metadata.name === 'nats',
      );
      const [named] = /[\d.]{5,}/.exec(spec.template.spec.containers[0].image) ?? [];
      const { version } = await (await get('nats-0.nats', 8222, '/varz')).json();
      expect(version.localeCompare(named, 'en', { numeric: true }), version).toBeGreaterThanOrEqual(0);
    });

    test("the scaler's series count the tasks that wait for a worker, and none that wait for an answer", async () => {
      const scaler = objects.find(({ kind }) => kind === 'ScaledObject');
      const [waiting, running] = scaler.spec.triggers[0].metadata.query.match(/\w+\{.*?\}/g);
      const valueOf = async (host: string, series: string) => {
        const lines = (await (await get(host, 9464, '/metrics')).text()).split('\n');
        return Number(lines.find((line) => line.startsWith(`${series} `))?.slice(series.length));
      };
      const backlog = () => valueOf('edge-pod', waiting);
      await resend(userMessage('Wait for an answer'));
      await until(async () => (await valueOf('worker-pod', running)) === 0, SETTLE_MS);
      await until(async () => (await backlog()) === 0, SETTLE_MS);
      expect(await network.stop('worker-pod')).toBe(0);
      for (let count = 0; count < 5; count++) {
        const params = { message: userMessage(randomUUID()), configuration: { returnImmediately: true } };
        await rpcResult(agentUrl, 'SendMessage', params, auth);
      }
      await until(async () => (await backlog()) === 5, SETTLE_MS);
      await network.start('worker-pod');
      await until(async () => (await backlog()) === 0, SETTLE_MS);
    });

    test('a NATS node stops cleanly within its grace on the signal of its hook, and rejoins', async () => {
      expect(await network.stop('nats-2.nats', 'SIGUSR2')).toBe(0);
      await approve();
      await network.start('nats-2.nats');
      await ready('nats-2.nats');
    });
  });
});
