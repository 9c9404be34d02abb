/** What a request asks the benchmark's executor to do. It travels as the message's text. */
export interface Script {
  /** Starts every chunk, so that one task's output cannot pass for another's. */
  tag: string;
  chunks: number;
  /** Without it, chunks come as fast as the event loop turns. */
  everyMs?: number;
  /** Puts the time of emission in each chunk's part. */
  stamped?: boolean;
  /** Ends the turn with a question and no output. */
  asks?: boolean;
}

export const AGENT = 'bench';

/** 16 characters: a few of a model's tokens. */
export const chunkText = (tag: string, index: number): string => `${tag}:${index}`.padEnd(16);

/** Milliseconds on a clock that all processes of the machine share. */
export const sharedNow = (): number => Number(process.hrtime.bigint()) / 1e6;
