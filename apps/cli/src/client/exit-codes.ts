/** 1 and 2 are taken by errors and by wrong usage. The last two are what a shell reports for SIGINT and SIGPIPE. */
export const EXIT = {
  completed: 0,
  replied: 0,
  failed: 3,
  canceled: 4,
  rejected: 5,
  'input-required': 6,
  'auth-required': 7,
  submitted: 8,
  working: 8,
  detached: 130,
  pipeClosed: 141,
} as const;

export const EXIT_HELP = `Exit codes:
  0 completed   1 error      2 wrong usage     3 failed          4 canceled
  5 rejected    6 needs input   7 needs authorization   8 still running (get)   130 detached`;
