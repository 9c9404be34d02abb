import { safeLine } from '../client/terminal-text.js';

export const counted = (count: number, noun: string) =>
  `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;

/** Everything that these commands print may quote the log or a file, so none of it reaches a terminal raw. */
export const say = (line: string): void => console.log(safeLine(line));
export const warn = (line: string): void => console.error(safeLine(line));

const SHOWN = 20;

export function listSome(lines: string[], total = lines.length, print = say): void {
  for (const line of lines.slice(0, SHOWN)) print(line);
  if (total > SHOWN) print(`… and ${(total - SHOWN).toLocaleString('en')} more.`);
}

/** One line on stderr that a terminal redraws. Elsewhere it adds a line every few seconds. */
export class Progress {
  private shownAt = process.stderr.isTTY ? Date.now() : 0;
  private drawn = false;

  show(text: () => string): void {
    const { isTTY } = process.stderr;
    if (Date.now() - this.shownAt < (isTTY ? 200 : 5000)) return;
    this.shownAt = Date.now();
    this.drawn = isTTY;
    process.stderr.write(isTTY ? `\r${text()}\x1b[K` : `${text()}\n`);
  }

  clear(): void {
    if (this.drawn) process.stderr.write('\r\x1b[K');
    this.drawn = false;
  }
}
