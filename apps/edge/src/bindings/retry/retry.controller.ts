import { Controller, Inject, Post, Req, Res, UseGuards } from '@nestjs/common';
import type { Response } from 'express';
import { z } from 'zod';
import { parse } from '#rules/protocol';
import { Files } from '../../use-cases/files/files.js';
import { Messages } from '../../use-cases/tasks/messages.js';
import { retryTask } from '../../use-cases/tasks/retry-task.js';
import { AgentGuard, type AgentRequest } from '../http/guards.js';
import { sendJson } from '../http/json-answer.js';
import { readJsonBody } from '../http/json-body.js';

/** A mistyped `from` is refused: ignoring it would keep work that was meant to be redone. */
const retryBody = z.strictObject({ from: z.string().min(1).optional() });

@Controller()
export class RetryController {
  constructor(
    @Inject(Files) private readonly files: Files,
    @Inject(Messages) private readonly messages: Messages,
  ) {}

  @Post('agents/:agent/tasks/:id/retry')
  @UseGuards(AgentGuard)
  async retry(@Req() request: AgentRequest, @Res() response: Response): Promise<void> {
    const { from } = parse(retryBody, (await readJsonBody(request)) ?? {}, 'the body');
    const id = String(request.params.id);
    sendJson(response, 200, await retryTask(this.files, this.messages, request.call, id, from));
  }
}
