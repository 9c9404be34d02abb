import { once } from 'node:events';
import { EXIT } from './exit-codes.js';
import { safeText } from './terminal-text.js';

const { stdout, stderr } = process;

/** Results go to stdout and everything else to stderr. On a terminal the two share lines, and must not run together. */
export class Screen {
  /** Whether stdout's last line is unfinished. */
  private midLine = false;
  /** Whether a note has since moved the terminal's cursor to a new line. */
  private interrupted = false;

  /** `onClosed` runs if the reader of stdout, such as `head`, leaves. The process then ends. */
  constructor(onClosed?: () => void) {
    stdout.on('error', (error: NodeJS.ErrnoException) => {
      if (error.code !== 'EPIPE') this.note(`tidemark: cannot write to stdout: ${error.message}`);
      onClosed?.();
      process.exit(error.code === 'EPIPE' ? EXIT.pipeClosed : 1);
    });
    // With nobody to read the notes, the results are still wanted.
    stderr.on('error', () => undefined);
  }

  /** `text` must be safe already. */
  write(text: string): void {
    if (!text) return;
    stdout.write(text);
    this.midLine = !text.endsWith('\n');
    this.interrupted = false;
  }

  endLine(): void {
    if (this.midLine && !this.interrupted) this.write('\n');
  }

  note(text: string): void {
    this.freeCursor();
    // Indented, so that an agent's second line cannot pass for one of ours.
    stderr.write(`${safeText(text).trimEnd().replaceAll('\n', '\n  ')}\n`);
  }

  /** Moves a terminal's cursor off an unfinished line, and adds nothing to a pipe or a file. */
  freeCursor(): void {
    if (!stdout.isTTY || !stderr.isTTY || !this.midLine || this.interrupted) return;
    stderr.write('\n');
    this.interrupted = true;
  }

  async drained(signal?: AbortSignal): Promise<void> {
    if (stdout.writableNeedDrain) await once(stdout, 'drain', { signal });
  }
}
