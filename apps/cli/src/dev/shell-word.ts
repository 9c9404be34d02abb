/** `text` as one word of a command that the user will paste. */
export const shellWord = (text: string): string =>
  /^\w[\w./-]*$/.test(text) ? text : `'${text.replaceAll("'", String.raw`'\''`)}'`;
