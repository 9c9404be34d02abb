import type { Type } from '@nestjs/common';

export const consoleControllers: Type[] = [];
