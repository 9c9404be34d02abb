import { All, Controller, Inject, Next, Req, Res } from '@nestjs/common';
import type { NextFunction, Request, Response } from 'express';
import type { Logger } from '#platform';
import { isObject, ProtocolError } from '#protocol';
import { clientError } from '../client-errors.js';
import { Operations, type OperationName } from '../operations.js';
import { LOGGER, SETTINGS, type EdgeSettings } from '../settings.js';
import { asJson } from '../streams/frame-batch.js';
import { writeSse } from '../streams/sse.js';
import { TaskStream } from '../streams/task-stream.js';
import { resumes } from '../tasks/call.js';
import { NothingToFollowError } from '../tasks/subscribe.js';
import { checkVersion, HttpCalls } from './http-calls.js';
import { restTypeFor } from './error-filter.js';
import { sendJson, statusOf } from './json-answer.js';
import { readJsonBody } from './json-body.js';

/** Specification section 11.3. Named groups become fields of the request. */
const ROUTES: [RegExp, OperationName][] = [
  [/^POST message:send$/, 'SendMessage'],
  [/^POST message:stream$/, 'SendStreamingMessage'],
  [/^GET tasks$/, 'ListTasks'],
  [/^(GET|POST) tasks\/(?<id>[^/]+):subscribe$/, 'SubscribeToTask'],
  [/^POST tasks\/(?<id>[^/]+):cancel$/, 'CancelTask'],
  [/^GET tasks\/(?<id>[^/]+)$/, 'GetTask'],
  [/^POST tasks\/(?<taskId>[^/]+)\/pushNotificationConfigs$/, 'CreateTaskPushNotificationConfig'],
  [/^GET tasks\/(?<taskId>[^/]+)\/pushNotificationConfigs$/, 'ListTaskPushNotificationConfigs'],
  [/^GET tasks\/(?<taskId>[^/]+)\/pushNotificationConfigs\/(?<id>.+)$/, 'GetTaskPushNotificationConfig'],
  [
    /^DELETE tasks\/(?<taskId>[^/]+)\/pushNotificationConfigs\/(?<id>.+)$/,
    'DeleteTaskPushNotificationConfig',
  ],
  [/^GET extendedAgentCard$/, 'GetExtendedAgentCard'],
];

@Controller('agents/:agent')
export class RestController {
  constructor(
    @Inject(HttpCalls) private readonly calls: HttpCalls,
    @Inject(Operations) private readonly operations: Operations,
    @Inject(SETTINGS) private readonly settings: EdgeSettings,
    @Inject(LOGGER) private readonly logger: Logger,
  ) {}

  @All('*path')
  async answer(
    @Req() request: Request,
    @Res() response: Response,
    @Next() next: NextFunction,
  ): Promise<void> {
    const line = `${request.method} ${[request.params.path].flat().filter(Boolean).join('/')}`;
    const [pattern, operation] = ROUTES.find(([route]) => route.test(line)) ?? [];
    if (!pattern || !operation) return next();

    const fields = request.method === 'POST' ? ((await readJsonBody(request)) ?? {}) : request.query;
    const call = await this.calls.open(request, response);
    checkVersion(request);
    if (!isObject(fields)) throw new ProtocolError('INVALID_REQUEST', 'The body must be a JSON object.');
    try {
      const result = await this.operations.perform(operation, call, {
        ...fields,
        ...pattern.exec(line)?.groups,
      });
      if (!(result instanceof TaskStream)) return sendJson(response, 200, result, restTypeFor(request));
      const error = (cause: unknown) => JSON.stringify(statusOf(clientError(cause, this.logger)));
      void writeSse(
        response,
        result,
        { encode: asJson, error },
        { agent: call.agent.id, keepAliveMs: this.settings.keepAlive },
      );
    } catch (error) {
      const hasLastEvent =
        error instanceof NothingToFollowError && resumes(call) && call.lastEventId !== undefined;
      if (!hasLastEvent || request.method !== 'GET') throw error;
      // The one answer that tells EventSource to stop reconnecting without a failure.
      response.writeHead(204).end();
    }
  }
}
