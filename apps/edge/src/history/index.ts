import type { Type } from '@nestjs/common';

export const historyControllers: Type[] = [];
