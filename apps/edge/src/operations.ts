import { Inject, Injectable } from '@nestjs/common';
import { inSpan, metrics, type Logger } from '#platform';
import {
  cancelTaskRequest,
  getTaskRequest,
  listTasksRequest,
  parse,
  ProtocolError,
  sendMessageRequest,
  subscribeToTaskRequest,
} from '#protocol';
import { clientError } from './client-errors.js';
import { LOGGER } from './settings.js';
import type { Call } from './tasks/call.js';
import { cancelTask } from './tasks/cancel-task.js';
import { getTask } from './tasks/get-task.js';
import { listTasks } from './tasks/list-tasks.js';
import { sendMessage, sendStreamingMessage } from './tasks/send-message.js';
import { subscribeToTask } from './tasks/subscribe.js';

const noPush = (): never => {
  throw new ProtocolError('PUSH_NOTIFICATION_NOT_SUPPORTED', 'This agent does not send push notifications.');
};

function sendRequest(params: unknown) {
  const request = parse(sendMessageRequest, params);
  return request.configuration?.taskPushNotificationConfig ? noPush() : request;
}

/** Each gives a ProtoJSON answer or a TaskStream. */
const OPERATIONS = {
  SendMessage: (call, params) => sendMessage(call, sendRequest(params)),
  SendStreamingMessage: (call, params) => sendStreamingMessage(call, sendRequest(params)),
  GetTask: (call, params) => getTask(call, parse(getTaskRequest, params)),
  ListTasks: (call, params) => listTasks(call, parse(listTasksRequest, params)),
  CancelTask: (call, params) => cancelTask(call, parse(cancelTaskRequest, params)),
  SubscribeToTask: (call, params) => subscribeToTask(call, parse(subscribeToTaskRequest, params)),
  CreateTaskPushNotificationConfig: noPush,
  GetTaskPushNotificationConfig: noPush,
  ListTaskPushNotificationConfigs: noPush,
  DeleteTaskPushNotificationConfig: noPush,
  GetExtendedAgentCard: () => {
    throw new ProtocolError('UNSUPPORTED_OPERATION', 'This agent has no extended card.');
  },
} satisfies Record<string, (call: Call, params: unknown) => Promise<object>>;

export type OperationName = keyof typeof OPERATIONS;

export const isOperation = (name: string): name is OperationName => Object.hasOwn(OPERATIONS, name);

/** What every binding calls. */
@Injectable()
export class Operations {
  constructor(@Inject(LOGGER) private readonly logger: Logger) {}

  /** Throws only ProtocolError. */
  async perform(operation: OperationName, call: Call, params: unknown): Promise<object> {
    const started = performance.now();
    let outcome = 'ok';
    try {
      const run = (traceparent: string | undefined) =>
        OPERATIONS[operation]({ ...call, traceparent }, params);
      return await inSpan<object>(
        operation,
        call.traceparent,
        { 'tidemark.agent': call.agent.id },
        run,
        'server',
      );
    } catch (error) {
      const told = clientError(error, this.logger);
      outcome = told.reason;
      throw told;
    } finally {
      metrics.requestSeconds.observe({ operation, outcome }, (performance.now() - started) / 1000);
    }
  }
}
