import { COMMIT_VERSION } from '#rules/task';
import {
  BrokerUnavailableError,
  Code,
  consumersOf,
  ensureStream,
  getMessage,
  hasCode,
  storeIf,
  StreamCursor,
  textOf,
  type Broker,
  type StoredMessage,
} from '#stores/jetstream';
import { keepRunning } from '#support/platform';
import { setting } from '#support/settings';
import { formatIn } from './format.js';
import { policySchema, registrationSchema, type AgentPolicy, type Registration } from './registration.js';

export const REGISTRY_BUCKET = 'TM_AGENTS';

/**
 * A key-value bucket, with the keys `card.<agent>`, `policy.<agent>` and `platform.format`. The client library's KV
 * calls do not serve: they look at the bucket before a write, which a team may not, and their watch has no mode for
 * a stream at its limit of consumers.
 */
const STREAM = `KV_${REGISTRY_BUCKET}`;
const KEYS = `$KV.${REGISTRY_BUCKET}`;
const FORMAT_KEY = `${KEYS}.platform.format`;
const READS = 'Tidemark, reading format ';
const FROM_START = { after: 0, description: `${READS}${COMMIT_VERSION}` };

export const cardSubject = (agent: string) => `${KEYS}.card.${agent}`;

export function ensureRegistry(broker: Broker): Promise<void> {
  const config = {
    name: STREAM,
    subjects: [`${KEYS}.>`],
    storage: 'file',
    discard: 'new',
    max_msgs_per_subject: 1,
    // With rollups, whoever may write one key could wipe all the others.
    allow_rollup_hdrs: false,
    deny_delete: true,
    num_replicas: broker.replicas,
  };
  return ensureStream(broker, config);
}

/** A team's credentials may allow this write and no look at the bucket, so the bucket is made only if it fails. */
export async function register(broker: Broker, registration: Registration): Promise<void> {
  const put = () => broker.store(cardSubject(registration.id), JSON.stringify(registration));
  await put().catch(async (error: unknown) => {
    if (!(error instanceof BrokerUnavailableError)) throw error;
    await ensureRegistry(broker);
    await put();
  });
}

export async function setPolicy(broker: Broker, agent: string, policy: AgentPolicy): Promise<void> {
  await ensureRegistry(broker);
  await broker.store(`${KEYS}.policy.${agent}`, JSON.stringify(policy));
}

/** The commit format that the whole platform has been seen to read. */
export async function recordedFormat(broker: Broker): Promise<number> {
  const record = await getMessage(broker, STREAM, { last_by_subj: FORMAT_KEY }).catch((error: unknown) => {
    if (!hasCode(error, Code.noStream)) throw error;
    return undefined;
  });
  return formatIn(record && textOf(record.data));
}

/** Never lowers it. */
export async function recordFormat(broker: Broker, format: number): Promise<void> {
  for (;;) {
    const record = await getMessage(broker, STREAM, { last_by_subj: FORMAT_KEY });
    if (formatIn(record && textOf(record.data)) >= format) return;
    if (await storeIf(broker, FORMAT_KEY, `${format}`, record?.seq ?? 0)) return;
  }
}

/**
 * The format of each process that follows the registry, as edges and projectors of every release do. Undefined stands
 * for one of the first release, which does not say. A killed process stays listed for half a minute.
 */
export async function followerFormats(broker: Broker): Promise<(number | undefined)[]> {
  const descriptions = await consumersOf(broker, STREAM).catch((error: unknown) => {
    if (!hasCode(error, Code.noStream)) throw error;
    return [];
  });
  return descriptions.map((text) =>
    text.startsWith(READS) ? formatIn(text.slice(READS.length)) : undefined,
  );
}

/** This process's copy of the registry. It keeps answering while NATS is down. */
export class Registry {
  private readonly registrations = new Map<string, Registration>();
  private readonly policies = new Map<string, AgentPolicy>();
  private readonly listeners: ((registration: Registration) => void)[] = [];

  constructor(private readonly broker: Broker) {}

  /** Reads the whole registry once. */
  async load(): Promise<this> {
    await ensureRegistry(this.broker);
    for await (const page of new StreamCursor(this.broker, STREAM, FROM_START).toEnd()) this.accept(page);
    return this;
  }

  /** Keeps the copy current until `signal` aborts. After any break it starts over, since the bucket may be a new one. */
  follow(signal: AbortSignal): Promise<void> {
    const report = (err: unknown) => this.broker.logger.warn({ err }, 'cannot follow the agent registry');
    return keepRunning(signal, report, async () => {
      await ensureRegistry(this.broker);
      const cursor = new StreamCursor(this.broker, STREAM, FROM_START);
      while (!signal.aborted) this.accept(await cursor.next({ waitMs: 10_000, signal }));
      cursor.close();
    });
  }

  /** Calls `listener` for each registration that is known now or arrives later. */
  onRegistration(listener: (registration: Registration) => void): void {
    this.listeners.push(listener);
    for (const registration of this.registrations.values()) listener(registration);
  }

  list(): Registration[] {
    return [...this.registrations.values()].sort((a, b) => a.id.localeCompare(b.id));
  }

  /** Agents that are registered, and those that only have a policy so far. */
  ids(): string[] {
    return [...new Set([...this.registrations.keys(), ...this.policies.keys()])].sort();
  }

  /** Asks the broker about an unknown id, so that an agent is found as soon as its worker says that it is ready. */
  async find(agent: string): Promise<Registration | undefined> {
    if (!this.registrations.has(agent) && setting.agentId.safeParse(agent).success) {
      const message = await getMessage(this.broker, STREAM, { last_by_subj: cardSubject(agent) }).catch(
        (error: unknown) => {
          if (!hasCode(error, Code.noStream)) throw error;
        },
      );
      // A card that came meanwhile may be the newer, and would not come again.
      if (message && !this.registrations.has(agent)) this.accept([message]);
    }
    return this.registrations.get(agent);
  }

  policyOf(agent: string): AgentPolicy {
    return this.policies.get(agent) ?? {};
  }

  private accept(messages: StoredMessage[]): void {
    for (const { subject, data } of messages) {
      const [, , kind, agent = ''] = subject.split('.');
      try {
        if (data.length === 0) (kind === 'card' ? this.registrations : this.policies).delete(agent);
        else if (kind === 'policy') this.policies.set(agent, policySchema.parse(JSON.parse(textOf(data))));
        else if (kind === 'card') this.acceptCard(agent, registrationSchema.parse(JSON.parse(textOf(data))));
      } catch (err) {
        this.broker.logger.error({ err, subject }, 'ignored an invalid registry entry');
      }
    }
  }

  private acceptCard(agent: string, registration: Registration): void {
    // Permissions apply to the key, so the body must not be able to name another agent.
    if (registration.id !== agent) throw new Error(`It names the agent ${registration.id}.`);
    this.registrations.set(agent, registration);
    for (const listener of this.listeners) listener(registration);
  }
}
