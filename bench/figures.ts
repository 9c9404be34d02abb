/** By nearest rank. */
export function percentile(values: number[], share: number): number {
  return Float64Array.from(values).sort()[Math.max(0, Math.ceil(values.length * share) - 1)] ?? NaN;
}

export const median = (values: number[]): number => percentile(values, 0.5);

/** Three significant digits, and whole numbers from 100 up. */
export function figure(value: number): string {
  return value.toLocaleString(
    'en',
    value < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 },
  );
}

export const megabytes = (bytes: number): string => `${figure(bytes / 1e6)} MB`;

/** Markdown, with the first row as its head. */
export function table(rows: string[][]): string {
  const widths = (rows[0] ?? []).map((_, column) => Math.max(...rows.map((row) => row[column]?.length ?? 0)));
  const line = (row: string[]) =>
    `| ${row.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join(' | ')} |`;
  return rows
    .toSpliced(
      1,
      0,
      widths.map((width) => '-'.repeat(width)),
    )
    .map(line)
    .join('\n');
}
