import { Controller } from '@nestjs/common';
import { EventPattern } from '@nestjs/microservices';
import type { HeldTurn } from './held-turn.js';

export const RUN_TURN = 'turn';

@Controller()
export class TurnsController {
  @EventPattern(RUN_TURN)
  runTurn(turn: HeldTurn): Promise<void> {
    return turn.perform();
  }
}
