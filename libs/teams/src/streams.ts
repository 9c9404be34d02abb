import { Code, hasCode, namesOf, Registry, REGISTRY_BUCKET, type Broker, type StreamInfo } from '#log';

export type StreamKind = 'log' | 'blobs' | 'work' | 'index';

export async function readStreams(broker: Broker, agent: string): Promise<[StreamKind, StreamInfo][]> {
  const { logStream: log, blobStream: blobs, workStream: work, indexStream: index } = namesOf(agent);
  return Promise.all(
    Object.entries({ log, blobs, work, index }).map(
      async ([kind, name]): Promise<[StreamKind, StreamInfo]> => [
        kind as StreamKind,
        await broker.api<StreamInfo>(`STREAM.INFO.${name}`),
      ],
    ),
  );
}

/** Undefined if nothing has made the registry yet. */
export function registryInfo(broker: Broker): Promise<StreamInfo | undefined> {
  return broker.api<StreamInfo>(`STREAM.INFO.KV_${REGISTRY_BUCKET}`).catch((error: unknown) => {
    if (!hasCode(error, Code.noStream)) throw error;
    return undefined;
  });
}

/** Creates nothing: a command that only looks must not leave a cluster with a registry of one copy. */
export async function readRegistry(broker: Broker): Promise<Registry> {
  const registry = new Registry(broker);
  return (await registryInfo(broker)) ? registry.load() : registry;
}
