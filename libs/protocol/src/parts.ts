import type { Part } from './wire.js';

/** The text parts, joined. */
export function textOf(parts: readonly Part[] | undefined, separator = ''): string {
  return (parts ?? []).flatMap((part) => part.text ?? []).join(separator);
}
