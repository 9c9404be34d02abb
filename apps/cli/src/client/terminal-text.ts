/** Control characters, and the two that reverse the direction of text. A tab, a line feed and CRLF are harmless. */
const UNSAFE = /(?!\t|\r?\n)[\p{Cc}\u202d\u202e]/gu;

const escaped = (character: string) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;

/** Text from an agent or a server, with what a terminal would obey written out as `\u001b`. */
export function safeText(text: string): string {
  return text.replace(UNSAFE, escaped);
}

/** The same on one line, cut to `width` characters, for a table or a label. */
export function safeLine(text: string, width = Infinity): string {
  const line = safeText(text.replace(/\s+/g, ' ').trim());
  return line.length > width ? `${line.slice(0, width - 1).replace(/\p{Cs}$/u, '')}…` : line;
}

/** `JSON.stringify` lets DEL and the C1 controls through. Escaping them does not change the value. */
export function safeJson(value: unknown, indent?: number): string {
  return safeText(JSON.stringify(value, undefined, indent));
}

/** A word for a command that the user may paste into a shell. */
export function shellWord(word: string): string {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${safeLine(word).replaceAll("'", "'\\''")}'`;
}

/** Rows of safe cells, in aligned columns. */
export function tableOf(rows: string[][]): string {
  const widths = rows.reduce<number[]>(
    (widest, row) => row.map((cell, at) => Math.max(cell.length, widest[at] ?? 0)),
    [],
  );
  const lineOf = (row: string[]) => row.map((cell, at) => cell.padEnd(widths[at] ?? 0)).join('  ');
  return rows.map((row) => `${lineOf(row).trimEnd()}\n`).join('');
}
