import { Injectable } from '@nestjs/common';
import type { TaskHead } from '#rules/task';
import { gatesOf, type Gate } from '#stores/dispatch';
import type { HeldTurn } from './held-turn.js';

/** Holds a task back until its context and its owner have a place for it. */
@Injectable()
export class Limits {
  /** The context comes first, so that a task never holds its owner's slot while it waits for that. */
  async admit(turn: HeldTurn, head: TaskHead): Promise<boolean> {
    const { agent, gates } = turn.context;
    if (!(agent.limits ?? turn.fromLine)) return true;
    turn.lookAgain = false;
    for (const nested of gatesOf(head, agent.limits, turn.fromLine)) {
      const gate = await this.innermost(turn, nested);
      const place = await gates.enter(gate, { task: head.id, wake: turn.wake }, head.position.seq);
      turn.inLine = place === 'first' || place === 'behind' ? place : undefined;
      // Its claim will conflict, and be decided again on what the log has now.
      if (place === 'moved') return true;
      if (turn.inLine) return false;
      await gates.wakeFirst(gate);
    }
    return true;
  }

  /** Call it before the turn's entry is acknowledged, so that a crash repeats it. */
  async leave(turn: HeldTurn): Promise<void> {
    const { context, head, fromLine, inLine } = turn;
    if (!head || inLine || !(context.agent.limits ?? fromLine)) return;
    for (const { gate } of gatesOf(head, context.agent.limits, fromLine).flat()) {
      if (head.run?.held && !gate.heldWhileWaiting) await context.gates.giveUp(gate, head.id);
      await context.gates.wakeFirst(gate);
    }
  }

  /** A task that waits for its child lends it its own place, so that it cannot block it. */
  private async innermost(
    { context }: HeldTurn,
    [outer, ...inner]: ReturnType<typeof gatesOf>[number],
  ): Promise<Gate> {
    let { gate } = outer;
    for (const lent of inner) {
      const { holders } = await context.gates.holdersOf(gate);
      if (holders.some(({ task }) => task === lent.lender)) ({ gate } = lent);
    }
    return gate;
  }
}
