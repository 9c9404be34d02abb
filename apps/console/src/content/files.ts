import type { FileSection } from './sections.js';

export function bytesOf({ chunks }: FileSection): Uint8Array<ArrayBuffer>[] {
  return chunks.map((chunk) => {
    const binary = atob(chunk.replaceAll('-', '+').replaceAll('_', '/'));
    const bytes = new Uint8Array(binary.length);
    for (let index = 0; index < binary.length; index++) bytes[index] = binary.charCodeAt(index);
    return bytes;
  });
}

export function dataUrlOf(blob: Blob): Promise<string> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result as string);
    reader.onerror = () => reject(reader.error ?? new Error('The file cannot be read.'));
    reader.readAsDataURL(blob);
  });
}

/** A blob: URL has the console's origin. With the agent's own media type, opening it could run the agent's script. */
export function download(name: string, content: BlobPart[]): void {
  const href = URL.createObjectURL(new Blob(content, { type: 'application/octet-stream' }));
  Object.assign(document.createElement('a'), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export const essenceOf = (mediaType = '') => (mediaType.split(';')[0] ?? '').trim().toLowerCase();

/** Adds an extension, unless the name has one. */
export function fileName(stem: string, mediaType: string | undefined): string {
  if (/\.[a-z]\w{0,4}$/i.test(stem)) return stem;
  const subtype = /\/([a-z0-9]+)(\+|$)/.exec(essenceOf(mediaType))?.[1] ?? 'bin';
  return `${stem}.${subtype === 'plain' ? 'txt' : subtype}`;
}
