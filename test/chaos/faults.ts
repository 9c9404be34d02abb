import { setTimeout as sleep } from 'node:timers/promises';
import type { Dice } from './dice.js';

/** What a role and a server have in common. */
export interface Victim {
  readonly exited: Promise<number | NodeJS.Signals>;
  kill(): Promise<void>;
  stop(): Promise<void>;
  pause(): void;
  resume(): void;
  restart(): Promise<void>;
}

const TARGETS = ['edge', 'worker', 'projector', 'notifier', 'postgres', 'broker'] as const;

export type Victims = Record<(typeof TARGETS)[number], Victim[]>;

export interface Fault {
  target: keyof Victims;
  signal: 'SIGKILL' | 'SIGSTOP' | 'SIGTERM';
}

/** Each round deals all of these. Workers get more, since a takeover has the most ways to go wrong. */
const DECK: Fault[] = [
  ...[...TARGETS, 'worker' as const].flatMap((target) => [
    { target, signal: 'SIGKILL' } as const,
    { target, signal: 'SIGSTOP' } as const,
  ]),
  { target: 'edge', signal: 'SIGTERM' },
  { target: 'worker', signal: 'SIGTERM' },
];

export const FAULTS_PER_ROUND = DECK.length;
/** Shorter than most faults last, so that they overlap. */
export const FAULT_EVERY_MS = 2200;

export interface Havoc {
  victims: Victims;
  rounds: number;
  leaseMs: number;
  dice: Dice;
  onFault: (fault: Fault, index: number, lastsMs: number) => void;
  onSurprise: (text: string) => void;
}

/** Resolves when every fault has been dealt and every victim is back. */
export async function wreak({ victims, rounds, leaseMs, dice, onFault, onSurprise }: Havoc): Promise<void> {
  const healing = new Map<Victim, Promise<void>>();
  const dealt = new Map<string, number>();
  for (const fault of Array.from({ length: rounds }, () => dice.shuffled(DECK)).flat()) {
    const { target, signal } = fault;
    dealt.set(target, (dealt.get(target) ?? 0) + 1);
    const index = (dealt.get(target) ?? 0) % victims[target].length;
    const victim = victims[target][index] as Victim;
    // A freeze outlasts the timeout of a request to the broker, and a worker's outlasts a takeover.
    const frozenMs = target === 'worker' ? 2 * leaseMs + dice.between(1000, 3000) : dice.between(3200, 5000);
    const lastsMs = signal === 'SIGSTOP' ? frozenMs : dice.between(0, 2000);
    const earlier = healing.get(victim);
    const strike = async () => {
      await earlier;
      onFault(fault, index, lastsMs);
      await suffer(victim, signal, lastsMs);
    };
    healing.set(
      victim,
      strike().catch((error: unknown) => onSurprise(`${target} ${index}: ${String(error)}`)),
    );
    await sleep(FAULT_EVERY_MS);
  }
  await Promise.all(healing.values());
}

/** Its exit code or signal, if it is not running. */
export const endOf = (victim: Victim) => Promise.race([victim.exited, sleep(0)]);

async function suffer(victim: Victim, signal: Fault['signal'], lastsMs: number): Promise<void> {
  const ended = await endOf(victim);
  if (ended !== undefined) {
    await victim.restart();
    throw new Error(`it had ended by itself, with ${ended}`);
  }
  if (signal === 'SIGSTOP') {
    victim.pause();
    await sleep(lastsMs);
    return victim.resume();
  }
  await (signal === 'SIGKILL' ? victim.kill() : victim.stop());
  const code = await victim.exited;
  await sleep(lastsMs);
  await victim.restart();
  if (signal === 'SIGTERM' && code !== 0) throw new Error(`SIGTERM ended it with ${code}`);
}
