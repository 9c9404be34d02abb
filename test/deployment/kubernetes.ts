import { parseAllDocuments } from 'yaml';
import { ENTRY_POINT, run, type Wire } from '../support/index.js';
import { checker } from './checkers.js';
import type { Container } from './local-network.js';

/** The objects that `kubectl apply -k` would send. */
export async function readKustomization(folder: string): Promise<Wire[]> {
  const rendered = await run(checker('kubectl'), ['kustomize', folder]);
  return parseAllDocuments(rendered).map((document) => document.toJS());
}

/** Every NATS pod, and one pod of each Deployment. */
export function kubernetesContainers(objects: Wire[]): Container[] {
  return objects.flatMap(({ kind, metadata: { name }, spec }) => {
    if (kind === 'Deployment')
      return [containerOf(objects, spec.template.spec, `${name}-pod`, `${name}-pod`)];
    if (kind !== 'StatefulSet' || name === 'postgres') return [];
    return Array.from({ length: spec.replicas }, (_, index) =>
      containerOf(objects, spec.template.spec, `${name}-${index}`, `${name}-${index}.${spec.serviceName}`),
    );
  });
}

function containerOf(objects: Wire[], pod: Wire, podName: string, host: string): Container {
  const dataOf = (name: string): Record<string, string> => {
    const { kind, data } = objects.find((object) => object.data && object.metadata.name === name);
    const decode = (value: string) => (kind === 'Secret' ? Buffer.from(value, 'base64').toString() : value);
    return Object.fromEntries(Object.entries<string>(data).map(([key, value]) => [key, decode(value)]));
  };
  const [container] = pod.containers;

  // In order, as the kubelet does: `$(NAME)` sees only the variables above it.
  const env: Record<string, string> = {};
  for (const { name, value, valueFrom } of container.env) {
    const secret = valueFrom?.secretKeyRef;
    const found = secret ? dataOf(secret.name)[secret.key] : valueFrom ? podName : value;
    if (found !== undefined)
      env[name] = found.replace(/\$\((\w+)\)/g, (all: string, other: string) => env[other] ?? all);
    else if (!secret.optional) throw new Error(`${host} needs ${secret.key}, which its Secret lacks`);
  }

  const files: Record<string, string> = {};
  for (const { name, mountPath } of container.volumeMounts) {
    const volume = pod.volumes.find((candidate: Wire) => candidate.name === name);
    const source = volume?.secret?.secretName ?? volume?.configMap?.name;
    for (const [file, text] of Object.entries(source ? dataOf(source) : {}))
      files[`${mountPath}/${file}`] = text;
  }

  const argv = [...(container.command ?? ENTRY_POINT), ...(container.args ?? [])];
  return {
    host,
    argv,
    env,
    files,
    stopSignal: 'SIGTERM',
    graceMs: (pod.terminationGracePeriodSeconds ?? 30) * 1000,
  };
}
