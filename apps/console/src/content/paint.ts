/** Text with a class for each run. It is only ever put on the page as text nodes. */
export type Run = [text: string, className: string];

// A control sequence, an operating system command such as a link, or the start of one that a chunk has cut short.
// oxlint-disable-next-line no-control-regex
const ESCAPE = /\x1b(?:\[([0-?]*)[ -/]*([@-~]|$)|\][^\x07\x1b\n]*(?:\x07|\x1b\\)?|[()][0-~]|[@-_]|$)/g;

/** A progress bar redraws its line after a carriage return. Only the last drawing is kept. */
function settled(text: string): string {
  if (!text.includes('\r')) return text;
  return text
    .split('\n')
    .map((line) => line.split('\r').findLast((drawing) => drawing.replace(ESCAPE, '')) ?? '')
    .join('\n');
}

export const plainText = (text: string) => settled(text).replace(ESCAPE, '');

export const hasColour = (text: string) => text.includes('\x1b[');

/** A terminal's eight colours, bold and faint. Other sequences are dropped. */
export function terminalRuns(raw: string): Run[] {
  const text = settled(raw);
  const runs: Run[] = [];
  let [colour, weight, start] = ['', '', 0];
  const takeUpTo = (end: number) =>
    end > start && runs.push([text.slice(start, end), `${colour} ${weight}`.trim()]);
  for (const match of text.matchAll(ESCAPE)) {
    takeUpTo(match.index);
    start = match.index + match[0].length;
    const codes = match[2] === 'm' ? (match[1] ?? '').split(';').map(Number) : [];
    for (let index = 0; index < codes.length; index++) {
      const code = codes[index]!;
      if (code === 0 || code === 22) weight = '';
      if (code === 1 || code === 2) weight = code === 1 ? 'bold' : 'faint';
      if (code === 0 || code === 38 || code === 39) colour = '';
      if ((code >= 30 && code <= 37) || (code >= 90 && code <= 97)) colour = `ink-${code % 10}`;
      // These take a palette index, or three channels, which are not codes.
      if (code === 38 || code === 48) index += codes[index + 1] === 5 ? 2 : 4;
    }
  }
  takeUpTo(text.length);
  return runs;
}

/** For JSON that was printed with one value to a line. */
export function jsonRuns(text: string): Run[] {
  return text.split(/(?<=\n)/).flatMap((line): Run[] => {
    const [start = '', indent = '', key = ''] = /^( *)(?:("(?:[^"\\]|\\.)*"): )?/.exec(line) ?? [];
    const rest = line.slice(start.length);
    const value = rest.replace(/,?\n?$/, '');
    const ink = value.startsWith('"') ? 'ink-2' : /^[[\]{}]/.test(value) ? '' : 'ink-5';
    return [
      [indent + key, key && 'ink-4'],
      [key && ': ', ''],
      [value, ink],
      [rest.slice(value.length), ''],
    ];
  });
}
