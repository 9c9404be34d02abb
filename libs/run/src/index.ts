export { runFunction } from './agent-task.js';
export * from './journal.js';
export { checkedArtifact, checkedMessage, checkedMetadata } from './output.js';
export * from './run.js';
export * from './turn-input.js';
