import type { Type } from '@nestjs/common';
import { ConsoleController } from './console.controller.js';

export const consoleControllers: Type[] = [ConsoleController];
