import type { Part } from './wire.js';

/** The text parts, joined. */
export function textOf(parts: readonly Part[] | undefined, separator = ''): string {
  return (parts ?? []).flatMap((part) => part.text ?? []).join(separator);
}

const utf8 = new TextEncoder();

export function jsonBytes(value: unknown): number {
  return utf8.encode(JSON.stringify(value)).length;
}

/** Groups parts, in order, into lists of at most `maxBytes` of JSON. A larger part stands alone: parts are never cut. */
export function splitParts(parts: readonly Part[], maxBytes: number): Part[][] {
  const groups: Part[][] = [];
  let room = 0;
  for (const part of parts) {
    const size = jsonBytes(part) + 1;
    if (size > room) {
      groups.push([]);
      room = maxBytes;
    }
    groups.at(-1)?.push(part);
    room -= size;
  }
  return groups;
}
