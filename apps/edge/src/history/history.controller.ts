import { Controller, Get, Inject, Req, Res } from '@nestjs/common';
import type { Request, Response } from 'express';
import type { z } from 'zod';
import { historyOpenApi, pastTaskQuery, searchQuery, timelineQuery } from '#history';
import { invalidField, parse, ProtocolError } from '#protocol';
import { HttpCalls } from '../http/http-calls.js';
import { sendJson } from '../http/json-answer.js';
import { Agents } from '../tasks/agents.js';
import type { Call } from '../tasks/call.js';
import { searchTasks } from './search-tasks.js';
import { getPastTask, getTimeline } from './task-history.js';

@Controller('history')
export class HistoryController {
  constructor(
    @Inject(HttpCalls) private readonly calls: HttpCalls,
    @Inject(Agents) private readonly agents: Agents,
  ) {}

  @Get('openapi.json')
  describe(@Res() response: Response): void {
    sendJson(response, 200, historyOpenApi());
  }

  @Get('tasks')
  async search(@Req() request: Request, @Res() response: Response): Promise<void> {
    const query = queryOf(request, searchQuery);
    const calls: Call[] = [];
    for (const agent of query.agent ? [query.agent] : this.agents.list().map(({ id }) => id)) {
      request.params.agent = agent;
      try {
        calls.push(await this.calls.open(request, response));
      } catch (error) {
        const refused = error instanceof ProtocolError && [403, 404].includes(error.httpStatus);
        if (query.agent || !refused) throw error;
      }
    }
    answer(response, await searchTasks(calls, query));
  }

  @Get('agents/:agent/tasks/:taskId')
  async pastTask(@Req() request: Request, @Res() response: Response): Promise<void> {
    const call = await this.calls.open(request, response);
    answer(response, await getPastTask(call, String(request.params.taskId), queryOf(request, pastTaskQuery)));
  }

  @Get('agents/:agent/tasks/:taskId/events')
  async timeline(@Req() request: Request, @Res() response: Response): Promise<void> {
    const call = await this.calls.open(request, response);
    answer(response, await getTimeline(call, String(request.params.taskId), queryOf(request, timelineQuery)));
  }
}

/** A mistyped filter is refused: ignoring it would show an auditor the wrong tasks. An empty one is left out. */
function queryOf<Schema extends z.ZodObject>({ query }: Request, schema: Schema): z.output<Schema> {
  const known = Object.keys(schema.shape);
  const given = Object.entries(query).filter(([, value]) => value !== '');
  const [unknown] = given.find(([name]) => !known.includes(name)) ?? [];
  if (unknown !== undefined) throw invalidField(unknown.slice(0, 100), `is not one of ${known.join(', ')}`);
  return parse(schema, Object.fromEntries(given), 'query') as z.output<Schema>;
}

/** No cache may keep what an erasure is meant to remove. */
function answer(response: Response, body: unknown): void {
  response.setHeader('Cache-Control', 'no-store');
  sendJson(response, 200, body);
}
