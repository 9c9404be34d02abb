import { randomUUID } from 'node:crypto';
import type { Broker } from './broker.js';
import { Code, hasCode } from './errors.js';
import { namesOf } from './names.js';

export interface StreamInfo {
  config: { name: string; description?: string; num_replicas: number; max_bytes: number };
  state: { messages: number; bytes: number; last_seq: number; consumer_count: number };
  cluster?: { leader?: string; replicas?: { name: string; current: boolean; offline?: boolean }[] };
}

/** Limits refuse new writes and never drop old ones, and nothing expires by age: a task is never cut. */
export function streamConfigsOf(agent: string, replicas: number) {
  const names = namesOf(agent);
  const durable = { storage: 'file', discard: 'new', num_replicas: replicas };
  return {
    log: {
      ...durable,
      name: names.logStream,
      // The id lets a projector notice that a stream was deleted and made again. Its creation time is not stable.
      description: `Tidemark log ${randomUUID()}`,
      subjects: [`${names.log}.*`],
      republish: { src: `${names.log}.>`, dest: `${names.live}.>` },
      allow_rollup_hdrs: true,
    },
    work: { ...durable, name: names.workStream, subjects: [`${names.work}.>`], retention: 'workqueue' },
    blobs: { ...durable, name: names.blobStream, subjects: [`${names.blob}.>`] },
    index: { ...durable, name: names.indexStream, subjects: [`${names.index}.>`], max_msgs_per_subject: 1 },
  };
}

/** Creates the stream unless it exists. An existing one keeps the settings that its operator gave it. */
export async function ensureStream(
  broker: Broker,
  config: { name: string; num_replicas: number },
): Promise<void> {
  try {
    const existing = await broker.api<StreamInfo>(`STREAM.INFO.${config.name}`);
    return broker.checkReplicas(existing.config.num_replicas);
  } catch (error) {
    if (!hasCode(error, Code.noStream)) throw error;
  }
  broker.checkReplicas(config.num_replicas);
  await broker.api(`STREAM.CREATE.${config.name}`, config).catch(async (error: unknown) => {
    // Another process may have won the race to create it, which servers report in several ways.
    await broker.api(`STREAM.INFO.${config.name}`).catch(() => Promise.reject(error as Error));
  });
}

export async function ensureAgentStreams(broker: Broker, agent: string): Promise<void> {
  for (const config of Object.values(streamConfigsOf(agent, broker.replicas)))
    await ensureStream(broker, config);
}
