import { readdirSync, readFileSync } from 'node:fs';

/** Linux reports CPU time in hundredths of a second on every platform that Node supports. */
const TICK_MS = 10;

function procFile(pid: number | string, name: string): string {
  if (process.platform !== 'linux') throw new Error('This part reads /proc, so it needs Linux.');
  return readFileSync(`/proc/${pid}/${name}`, 'utf8');
}

/** User and system time of a process and its children, live or ended: Postgres works in its children. */
export function cpuMs(pid: number): number {
  const ticksOf = (other: number | string) => {
    const fields = procFile(other, 'stat')
      .replace(/^.*\) /s, '')
      .split(' ')
      .map(Number);
    return { parent: fields[1], ticks: fields.slice(11, 15).reduce((sum, part) => sum + part) };
  };
  let { ticks } = ticksOf(pid);
  for (const other of readdirSync('/proc').filter(Number)) {
    try {
      const child = ticksOf(other);
      if (child.parent === pid) ticks += child.ticks;
    } catch {
      // It ended since the listing.
    }
  }
  return ticks * TICK_MS;
}

/** Resident bytes now, and at their highest so far. */
export function residentBytes(pid: number): { now: number; peak: number } {
  const status = procFile(pid, 'status');
  const bytes = (field: string) => 1024 * Number(new RegExp(`${field}:\\s*(\\d+)`).exec(status)?.[1]);
  return { now: bytes('VmRSS'), peak: bytes('VmHWM') };
}
