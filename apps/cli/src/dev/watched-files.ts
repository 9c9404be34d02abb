import { unwatchFile, watchFile, type Stats } from 'node:fs';

const POLL_MS = 200;

/** Polls, because a watch by the system is lost when an editor or git replaces the file or its folder. */
export class WatchedFiles {
  private paths = new Set<string>();

  constructor(private readonly onChange: () => void) {}

  /** Watches exactly these. One that is already watched is left as it is, so that no change falls in a gap. */
  set(paths: string[]): void {
    const next = new Set(paths);
    for (const path of this.paths) if (!next.has(path)) unwatchFile(path, this.compare);
    for (const path of next) if (!this.paths.has(path)) watchFile(path, { interval: POLL_MS }, this.compare);
    this.paths = next;
  }

  private readonly compare = (now: Stats, before: Stats) => {
    if (now.mtimeMs !== before.mtimeMs || now.ino !== before.ino) this.onChange();
  };
}
