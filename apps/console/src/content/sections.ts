import type { Part } from 'tidemark/client';
import { TextBlocks } from './text-blocks.js';

export interface TextSection {
  kind: 'text' | 'json';
  blocks: TextBlocks;
  filename?: string;
}

export interface FileSection {
  kind: 'file';
  /** Each is base64 on its own. */
  chunks: string[];
  bytes: number;
  filename?: string;
  mediaType?: string;
}

export type Section = TextSection | FileSection | { kind: 'link'; url: string; filename?: string };

const known = new WeakMap<Part[], { sections: Section[]; taken: number }>();

/** An artifact's parts, with chunks joined. The client appends to one array, so only new parts are read. */
export function sectionsOf(parts: Part[]): Section[] {
  const state = known.get(parts) ?? { sections: [], taken: 0 };
  known.set(parts, state);
  for (; state.taken < parts.length; state.taken++) add(state.sections, parts[state.taken]!);
  return state.sections;
}

const ofMessages = new WeakMap<Part[], Section[]>();

/** A message's parts are never chunks, so each stands alone. */
export function separateSectionsOf(parts: Part[]): Section[] {
  const sections = ofMessages.get(parts) ?? parts.flatMap((part) => sectionsOf([part]));
  ofMessages.set(parts, sections);
  return sections;
}

function add(sections: Section[], { text, raw, url, data, filename, mediaType }: Part): void {
  let last = sections.at(-1);
  if (filename && filename !== last?.filename) last = undefined;

  if (url !== undefined) {
    sections.push({ kind: 'link', url, filename });
  } else if (raw !== undefined) {
    if (last?.kind !== 'file' || (!filename && mediaType && mediaType !== last.mediaType)) {
      sections.push((last = { kind: 'file', chunks: [], bytes: 0, filename, mediaType }));
    }
    last.chunks.push(raw);
    last.bytes += base64Bytes(raw);
  } else if (text !== '') {
    const kind = text === undefined ? 'json' : 'text';
    if (last?.kind !== kind) sections.push((last = { kind, blocks: new TextBlocks(), filename }));
    last.blocks.add(text ?? `${JSON.stringify(data ?? null, null, 2)}\n`);
  }
}

export function base64Bytes(raw: string): number {
  const padding = raw.endsWith('==') ? 2 : Number(raw.endsWith('='));
  return Math.floor(((raw.length - padding) * 3) / 4);
}
