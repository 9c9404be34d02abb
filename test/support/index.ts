// Nothing here imports vitest, so the chaos run and the benchmarks use it too.
export * from './a2a.js';
export { CLI, CliProcess, runCli } from './cli.js';
export { plainEnvironment, run } from './command.js';
export * from './dev.js';
export { ENTRY_POINT, NODE_FLAGS } from './entry-point.js';
export { startNatsCluster, type NatsCluster } from './nats-cluster.js';
export { ensureNewerNats, ensureNewestNats, isSoundAsCluster, natsVersion } from './newer-nats.js';
export { ensureChromium, ensureNginx } from './programs.js';
export type { LogLine, Role, RoleName } from './role.js';
export { CACHE, REPOSITORY, scratchDir } from './scratch.js';
export * from './sse.js';
export { startStack, type Stack, type StackOptions } from './stack.js';
export * from './stores.js';
export { until } from './until.js';
export * from './released.js';
