import type { TaskLog } from '#stores/log';

// A busy projector lets commits gather, unless it hears that someone is waiting for them. If that is lost, they only wait longer.

export function sayAwaited({ broker, names }: TaskLog): void {
  broker.publish(names.awaited, '');
}

/** The result stops listening. */
export function onAwaited({ broker, names }: TaskLog, listener: () => void): () => void {
  return broker.subscribe(names.awaited, listener);
}
