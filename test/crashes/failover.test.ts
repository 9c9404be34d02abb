import { describe, expect, it, onTestFinished } from 'vitest';
import { Broker } from '#stores/jetstream';
import { answerOn } from '#stores/jetstream/bare';
import { createLogger } from '#support/platform';
import { startTestNats, until } from '../support/index.js';

const logger = createLogger('test', 'silent');
/** Each client tries the servers in a random order, so half of them meet the one that is down. */
const CLIENTS = Array.from({ length: 16 }, (_, index) => `client${index}`);

/** Runs `connectAll` while one of two servers is down. Then that one returns, and the other is killed. */
async function swappingServers(connectAll) {
  const [late, early] = await Promise.all([startTestNats(), startTestNats()]);
  onTestFinished(() => Promise.all([late.kill(), early.kill()]));
  await late.kill();
  const settings = { natsUrl: [late.url, early.url], replicas: 1 };
  const clients = await connectAll(settings);
  await late.restart();
  await early.kill();
  return { clients, settings };
}

describe('a server that was down when a process started', () => {
  it('takes over its connection', async () => {
    const { clients } = await swappingServers((settings) =>
      Promise.all(CLIENTS.map((name) => Broker.connect(settings, name, logger))),
    );
    onTestFinished(() => Promise.all(clients.map((broker) => broker.close())));
    await until(() => clients.every((broker) => broker.reconnectedAt > 0));
    expect(await Promise.all(clients.map((broker) => broker.answers(5000)))).not.toContain(false);
  });

  it("takes over the connection of a worker's watchdog", async () => {
    const { clients, settings } = await swappingServers((given) =>
      Promise.all(CLIENTS.map((name) => answerOn(given, name, new Map([[name, () => name]])))),
    );
    const asker = await Broker.connect(settings, 'asker', logger);
    onTestFinished(() => Promise.all([asker.close(), ...clients.map((disconnect) => disconnect())]));
    const ask = async (name) => (await asker.request(name, '{}')).json();
    expect(await until(() => Promise.all(CLIENTS.map(ask)))).toEqual(CLIENTS);
  });
});
