import { randomBytes } from 'node:crypto';
import { deleteMessage, getMessage, storeIf } from '#stores/jetstream';
import { agentLog, TaskIndex, type AgentLog, type TaskReader } from '#stores/log';
import { WorkQueue } from './work-queue.js';

/** A limit on the tasks of one owner or one context. */
export interface Gate {
  /** A digest. */
  key: string;
  limit: number;
  /** Whether a task keeps its place while it waits. */
  heldWhileWaiting: boolean;
}

/** With a higher limit, or none, holders that are done are still dropped past this many. */
const PRUNED_FROM = 1000;

/** One wake of one task. */
export interface Pass {
  task: string;
  wake: number;
}

/**
 * Limits over all workers. One index record names a gate's holders, and changes only conditionally. Nobody has to give
 * a place back, so no crash can leak one: a holder counts for as long as its own log says that it is at work.
 * The tasks that wait for a place are in a line, which costs only storage. Records and lines are in the first
 * partition, wherever their tasks are.
 */
export class Gates {
  private readonly log: AgentLog;
  private readonly index: TaskIndex;

  constructor(log: TaskReader) {
    this.log = agentLog(log);
    this.index = new TaskIndex(this.log.first);
  }

  /** Gives whether it was not in the line yet. */
  async join({ key }: Gate, { task, wake }: Pass): Promise<boolean> {
    return (await storeIf(this.log.broker, `${this.lineOf(key)}.${task}.${wake}`, '', 0)) !== undefined;
  }

  /**
   * Takes a place, or else joins the line and says where in it the task is. It does neither once the task has `moved`
   * past `seq`: one that has ended would be put out of the line as fast as it joins, or leave a record for ever.
   */
  async enter(gate: Gate, pass: Pass, seq: number): Promise<'in' | 'first' | 'behind' | 'moved'> {
    for (;;) {
      const [{ holders, revision }, last] = await Promise.all([
        this.holdersOf(gate),
        this.log.head(pass.task),
      ]);
      if (last?.seq !== seq) return 'moved';
      const own = holders.find(({ task }) => task === pass.task);
      if (own?.wake === pass.wake) return 'in';
      let others: Pass[] | undefined = holders.filter((holder) => holder !== own);
      if (!own || !gate.heldWhileWaiting) {
        const first = await this.firstInLine(gate, holders);
        const behind = first !== undefined && first.task !== pass.task;
        others = behind ? undefined : await this.withRoom(gate, others);
        // It looks again after joining, since whoever left a place meanwhile found no one to wake.
        if (!others && (await this.join(gate, pass))) continue;
        if (!others) return behind ? 'behind' : 'first';
      }
      // A holder that goes on writes too, so that whoever has just found it idle cannot also have its place.
      if ((await this.index.put(recordOf(gate), JSON.stringify([...others, pass]), revision)) !== undefined)
        return 'in';
    }
  }

  /** For a holder whose wake goes on with no worker, which its log would not show. */
  async giveUp(gate: Gate, task: string): Promise<void> {
    for (;;) {
      const { holders, revision } = await this.holdersOf(gate);
      const others = holders.filter((holder) => holder.task !== task);
      if (
        others.length === holders.length ||
        (await this.index.put(recordOf(gate), JSON.stringify(others), revision))
      )
        return;
    }
  }

  /** Has the first in line look at the gate. Call it after taking a place and after leaving one. */
  async wakeFirst(gate: Gate): Promise<void> {
    const first = await this.firstInLine(gate);
    if (!first) return;
    const queue = new WorkQueue(await this.log.of(first.task));
    // Under a name of its own, or it would be taken for an earlier call that is just being found premature.
    await queue.callFromLine(first.task, first.wake, randomBytes(6).toString('hex'));
  }

  async holdersOf(gate: Gate): Promise<{ holders: Pass[]; revision: number }> {
    const record = await this.index.get(recordOf(gate));
    return { holders: record ? (JSON.parse(record.value) as Pass[]) : [], revision: record?.revision ?? 0 };
  }

  /** The holders, less any that are done, if that leaves a place. */
  private async withRoom(gate: Gate, holders: Pass[]): Promise<Pass[] | undefined> {
    const kept = new Set(holders);
    for (const holder of holders) {
      if (kept.size < Math.min(gate.limit, PRUNED_FROM)) break;
      const entry = await this.log.head(holder.task);
      if (!(gate.heldWhileWaiting ? (entry?.need ?? entry?.waits) : entry?.need?.wake === holder.wake))
        kept.delete(holder);
    }
    return kept.size < gate.limit ? [...kept] : undefined;
  }

  /** It removes those at the front that have a place, or no longer want one. */
  private async firstInLine(gate: Gate, known?: Pass[]): Promise<Pass | undefined> {
    const { broker, names } = this.log.first;
    for (let seq = 1, holders = known; ;) {
      const entry = await getMessage(broker, names.wakeStream, {
        seq,
        next_by_subj: `${this.lineOf(gate.key)}.*.*`,
      });
      if (!entry) return undefined;
      const [task = '', wake] = entry.subject.split('.').slice(-2);
      const pass = { task, wake: Number(wake) };
      holders ??= (await this.holdersOf(gate)).holders;
      const placed = holders.some((holder) => holder.task === task && holder.wake === pass.wake);
      if (!placed && (await this.log.head(task))?.need?.wake === pass.wake) return pass;
      await deleteMessage(broker, names.wakeStream, entry.seq);
      seq = entry.seq + 1;
    }
  }

  private lineOf(key: string): string {
    return `${this.log.first.names.wake}.line.${key}`;
  }
}

const recordOf = ({ key }: Gate) => `gate.${key}`;
