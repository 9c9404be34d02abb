import type { Type } from '@nestjs/common';
import { HistoryController } from './history.controller.js';

export const historyControllers: Type[] = [HistoryController];
