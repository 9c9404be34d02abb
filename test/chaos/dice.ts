import { createHash } from 'node:crypto';

/** Draws that depend only on a name, so that one job's draws do not move with the timing of another's. */
export class Dice {
  private draws = 0;

  constructor(private readonly name: string) {}

  /** A whole number from `low` to `high`. */
  between(low: number, high: number): number {
    const drawn = createHash('sha256').update(`${this.name}/${this.draws++}`).digest().readUInt32BE();
    return low + (drawn % (high - low + 1));
  }

  chance(percent: number): boolean {
    return this.between(1, 100) <= percent;
  }

  pick<Item>(items: readonly Item[]): Item {
    return items[this.between(0, items.length - 1)] as Item;
  }

  shuffled<Item>(items: readonly Item[]): Item[] {
    const left = [...items];
    return items.flatMap(() => left.splice(this.between(0, left.length - 1), 1));
  }
}
