import { Counter, Gauge, Histogram, Registry } from 'prom-client';

export const metricsRegistry = new Registry();

const registers = [metricsRegistry];
const seconds = [0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60, 600];

const counter = <Label extends string>(name: string, help: string, labelNames: Label[]) =>
  new Counter({ name: `tidemark_${name}_total`, help, labelNames, registers });
const gauge = <Label extends string>(name: string, help: string, labelNames: Label[]) =>
  new Gauge({ name: `tidemark_${name}`, help, labelNames, registers });
const histogram = <Label extends string>(name: string, help: string, labelNames: Label[]) =>
  new Histogram({ name: `tidemark_${name}_seconds`, help, labelNames, buckets: seconds, registers });

export const metrics = {
  requestSeconds: histogram('request', 'Time to answer a request, or to open its stream', [
    'operation',
    'outcome',
  ]),
  openStreams: gauge('open_streams', 'Streams and blocking sends that are open on this edge', ['agent']),
  slowReaders: counter('slow_readers', 'Readers that fell behind and were paused or cut off', [
    'agent',
    'action',
  ]),
  running: gauge('running_tasks', 'Turns that this worker is running', ['agent']),
  runs: counter('runs', 'Runs that ended on this worker, by outcome', ['agent', 'outcome']),
  runSeconds: histogram('run', 'Time from claiming a turn to the end of its run', ['agent']),
  queueSeconds: histogram('queue', 'Time from accepting a message to its first run', ['agent']),
  takeovers: counter('takeovers', 'Turns taken over from a worker that was gone', ['agent']),
  redeliveries: counter('redeliveries', 'Turns that the broker delivered again', ['agent']),
  projectorLag: gauge('projector_lag_commits', 'Commits that the snapshots do not hold yet', ['agent']),
  projectionFaults: counter('projection_faults', 'Commits that could not be projected', ['agent']),
  webhookDeliveries: counter('webhook_deliveries', 'Webhook calls, by outcome', ['agent', 'outcome']),
};
