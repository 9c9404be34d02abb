/** Lines for one artifact. Writers that share an artifact have a lane each, and only a lane's order is fixed. */
export interface Say {
  say: string;
  artifact: string;
  lane: string;
  lines: number;
}

/** Each execution of a step draws a new token, and returns or throws it. Names are unique within a task. */
export interface Step {
  step: string;
  body: Action[];
  throws?: true;
  /** Where the code after the step writes the token that it got. */
  artifact: string;
  lane: string;
}

export type Action = Say | Step | { together: Step[] };

/** What a task's first message tells the agent to do. Every turn but the last ends with a question. */
export interface Program {
  job: string;
  turns: Action[][];
  pauseMs: number;
}

export const STEPS_AGENT = 'steps';
/** An SDK executor, which is not run again after a crash. */
export const ONCE_AGENT = 'once';
export const MAX_ATTEMPTS = 3;

/** A line of the record that steps keep outside Tidemark. */
export interface Execution {
  job: string;
  step: string;
  attempt: number;
  key: string;
  token: string;
}

/** The lines of a step with no step inside it carry its token, so output from a lost execution shows. */
export const isLeaf = ({ body }: Step): boolean => body.every((action) => 'say' in action);

export const lineOf = (lane: string, label: string, token = '-'): string => `${lane} ${label} ${token}\n`;
