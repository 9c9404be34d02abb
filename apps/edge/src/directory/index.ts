import type { Type } from '@nestjs/common';
import { DirectoryController } from './directory.controller.js';

export const directoryControllers: Type[] = [DirectoryController];
