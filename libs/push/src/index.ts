export { ConfigStore, MAX_CONFIGS_PER_TASK, type Start, type Subscription } from './config-store.js';
export { DueQueue, type Due } from './due-queue.js';
export { ProgressRecord, type Failure, type Progress } from './progress.js';
export { Sealer, WrongSecretError } from './sealer.js';
export { ensurePushStreams, removePushConfigs, type TaskRef } from './streams.js';
