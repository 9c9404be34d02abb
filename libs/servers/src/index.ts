export { claimDevDirectory, DEV_DATA_DIR, runningDevStores, type DevStores } from './dev-stores.js';
export { ensureNatsServer, startNats, type NatsOptions } from './nats.js';
export { endRecorded } from './pid-file.js';
export { isPortFree, LOOPBACK, reservePort } from './ports.js';
export { ensurePostgres } from './postgres-programs.js';
export { startPostgres, type PostgresOptions } from './postgres.js';
export { ensureProgram, findOnPath, isExecutable } from './programs.js';
export { RecordedProcess } from './recorded-process.js';
export type { Server } from './server.js';
