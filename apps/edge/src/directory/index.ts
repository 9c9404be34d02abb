import type { Type } from '@nestjs/common';

export const directoryControllers: Type[] = [];
