import { Controller, Get, Inject, Req, Res } from '@nestjs/common';
import type { Request, Response } from 'express';
import { PushConfigs } from '../push/push-configs.js';
import { HttpCalls } from './http-calls.js';
import { sendJson } from './json-answer.js';

@Controller('agents/:agent/tasks/:id/pushNotificationConfigs/:config')
export class PushController {
  constructor(
    @Inject(HttpCalls) private readonly calls: HttpCalls,
    @Inject(PushConfigs) private readonly push: PushConfigs,
  ) {}

  @Get('delivery')
  async delivery(@Req() request: Request, @Res() response: Response): Promise<void> {
    const call = await this.calls.open(request, response);
    const { id: taskId, config: id } = request.params;
    sendJson(response, 200, await this.push.delivery(call, { taskId, id }));
  }
}
