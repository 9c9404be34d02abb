export interface Addition {
  text: string;
  /** Set when the new text contradicts what was printed: everything from this line on no longer counts. */
  rewrittenFromLine?: number;
}

/**
 * What has been printed of one artifact. An artifact starts again after a reconnect or a worker's crash, and stdout
 * cannot take anything back. So text that only repeats what is there is swallowed, and a difference is reported.
 */
export class PrintedText {
  private printed = '';
  /** The artifact's present length. It is less than what was printed while a restart catches up. */
  private length = 0;

  restart(): void {
    this.length = 0;
  }

  add(text: string): Addition {
    const overlap = Math.min(text.length, this.printed.length - this.length);
    let same = 0;
    while (same < overlap && text[same] === this.printed[this.length + same]) same++;
    if (same === overlap) {
      this.printed += text.slice(overlap);
      this.length += text.length;
      return { text: text.slice(overlap) };
    }
    const agreed = this.printed.slice(0, this.length + same);
    this.printed = agreed + text.slice(same);
    this.length = this.printed.length;
    // From the start of the line, since half a line would mean nothing.
    return { text: this.printed.slice(agreed.lastIndexOf('\n') + 1), rewrittenFromLine: lastLineOf(agreed) };
  }

  /** At the end of a turn: the line from which printed text was withdrawn and never came back, if there is one. */
  settle(): number | undefined {
    if (this.length === this.printed.length) return undefined;
    this.printed = this.printed.slice(0, this.length);
    return lastLineOf(this.printed);
  }
}

const lastLineOf = (text: string) => text.split('\n').length;
