import { connect } from 'nats';
import { LOOPBACK, reservePort, type Server } from '#support/local-stores';
import { ensureNewestNats } from './newer-nats.js';
import { startTestNats } from './stores.js';
import { until } from './until.js';

export interface NatsCluster {
  /** Every node, in the form that NATS_URL takes. */
  url: string;
  /** By position: the servers are named and tagged `n0`, `n1` and `n2`. */
  nodes: Server[];
  /** The node that leads `stream` now. Waits out an election. */
  leaderOf(stream: string): Promise<Server>;
  stop(): Promise<void>;
}

interface ClusterOptions {
  /** The newest by default: on 2.10.27 a restarted node now and then fails to catch up. */
  binary?: string;
  config?: string;
}

/**
 * Three JetStream nodes, ready to hold a stream with three replicas. About one in fifteen new nats-server 2.10.27
 * clusters whose nodes start together elects no leader, or one that does not know every peer, with no client yet
 * involved. Such a cluster is replaced.
 */
export async function startNatsCluster(options: ClusterOptions = {}): Promise<NatsCluster> {
  for (let tries = 1; ; tries += 1) {
    try {
      return await formCluster(options, 4000 * tries);
    } catch (error) {
      if (tries === 5) throw error;
    }
  }
}

async function formCluster(options: ClusterOptions, withinMs: number): Promise<NatsCluster> {
  const binary = options.binary ?? ensureNewestNats();
  const routePorts = await Promise.all([reservePort(), reservePort(), reservePort()]);
  const routes = routePorts.map((port) => `"nats://${LOOPBACK}:${port}"`).join(', ');
  const nodes = await Promise.all(
    routePorts.map((port, index) => {
      const cluster = `cluster { name: test, listen: "${LOOPBACK}:${port}", routes: [${routes}] }`;
      return startTestNats({
        binary,
        config: `server_name: n${index}\nserver_tags: [n${index}]\n${cluster}\n${options.config ?? ''}`,
      });
    }),
  );
  const servers = nodes.map((node) => node.url);

  async function ask<Answer>(subject: string, request?: object): Promise<Answer> {
    const connection = await connect({ servers, timeout: 1000 });
    try {
      const reply = await connection.request(`$JS.API.${subject}`, request && JSON.stringify(request), {
        timeout: 1000,
      });
      const answer = reply.json<Answer & { error?: { description: string } }>();
      if (answer.error) throw new Error(answer.error.description);
      return answer;
    } finally {
      await connection.close();
    }
  }

  // A leader is elected before it knows every peer, so only placing three replicas shows that the cluster is whole.
  const probe = { name: 'probe', num_replicas: 3, storage: 'memory' };
  const stop = async () => {
    await Promise.all(nodes.map((node) => node.kill()));
  };
  try {
    await until(() => ask('STREAM.CREATE.probe', probe), withinMs, 'the cluster to form');
    await ask('STREAM.DELETE.probe');
  } catch (error) {
    await stop();
    throw error;
  }

  return {
    url: servers.join(','),
    nodes,
    leaderOf: (stream) =>
      until(async () => {
        const { cluster } = await ask<{ cluster?: { leader?: string } }>(`STREAM.INFO.${stream}`);
        return nodes.find((_, index) => cluster?.leader === `n${index}`);
      }, 30_000),
    stop,
  };
}
