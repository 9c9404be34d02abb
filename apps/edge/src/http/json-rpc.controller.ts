import { Controller, Inject, Post, Req, Res } from '@nestjs/common';
import type { Request, Response } from 'express';
import type { Logger } from '#platform';
import { isObject, ProtocolError } from '#protocol';
import { clientError } from '../client-errors.js';
import { isOperation, Operations } from '../operations.js';
import { LOGGER, SETTINGS, type EdgeSettings } from '../settings.js';
import { asJson } from '../streams/frame-batch.js';
import { writeSse } from '../streams/sse.js';
import { TaskStream } from '../streams/task-stream.js';
import { checkVersion, HttpCalls } from './http-calls.js';
import { prepareForError, sendJson } from './json-answer.js';
import { readJsonBody } from './json-body.js';

type Id = string | number | null;

@Controller('agents/:agent')
export class JsonRpcController {
  constructor(
    @Inject(HttpCalls) private readonly calls: HttpCalls,
    @Inject(Operations) private readonly operations: Operations,
    @Inject(SETTINGS) private readonly settings: EdgeSettings,
    @Inject(LOGGER) private readonly logger: Logger,
  ) {}

  @Post()
  async answer(@Req() request: Request, @Res() response: Response): Promise<void> {
    let id: Id = null;
    try {
      const body = await readJsonBody(request);
      if (isObject(body) && isId(body.id)) id = body.id;
      const call = await this.calls.open(request, response);
      const { method, params } = envelopeOf(body);
      if (!isOperation(method))
        throw new ProtocolError(
          'METHOD_NOT_FOUND',
          'method: A2A 1.0 has no such method. Names look like SendMessage.',
        );
      checkVersion(request);
      const result = await this.operations.perform(method, call, params);
      if (!(result instanceof TaskStream)) return sendJson(response, 200, { jsonrpc: '2.0', id, result });
      const format = {
        encode: asJson,
        before: `{"jsonrpc":"2.0","id":${JSON.stringify(id)},"result":`,
        after: '}',
        error: (error: unknown) => JSON.stringify(errorAnswer(id, clientError(error, this.logger))),
      };
      void writeSse(response, result, format, { agent: call.agent.id, keepAliveMs: this.settings.keepAlive });
    } catch (error) {
      const told = clientError(error, this.logger);
      prepareForError(response, told);
      sendJson(response, told.jsonRpcHttpStatus, errorAnswer(id, told));
    }
  }
}

const isId = (id: unknown): id is Id =>
  id === null || typeof id === 'number' || (typeof id === 'string' && id.length <= 512);

function envelopeOf(body: unknown): { method: string; params: unknown } {
  const invalid = (text: string) => new ProtocolError('INVALID_REQUEST', text);
  if (body === undefined)
    throw new ProtocolError('PARSE_ERROR', 'The body is empty. It must be a JSON-RPC request.');
  if (!isObject(body))
    throw invalid('The body must be one JSON-RPC request object. Batches are not supported.');
  if (body.jsonrpc !== '2.0') throw invalid('jsonrpc: must be "2.0"');
  if (body.id !== undefined && !isId(body.id))
    throw invalid('id: must be a number, or a string of at most 512 characters');
  if (typeof body.method !== 'string' || body.method === '') throw invalid('method: must be a string');
  return { method: body.method, params: body.params ?? {} };
}

function errorAnswer(id: Id, { jsonRpcCode: code, message, details: data }: ProtocolError) {
  return { jsonrpc: '2.0', id, error: { code, message, data } };
}
