#!/usr/bin/env node
import { createRequire } from 'node:module';
import { Command, CommanderError } from 'commander';
import { UsageError } from '#support/settings';
import { addAuditCommands } from './audit/index.js';
import { addClientCommands } from './client/index.js';
import { addDevCommands } from './dev/index.js';
import { addKeyCommands } from './keys/index.js';
import { addRoleCommands } from './roles/index.js';
import { addTeamCommands } from './teams/index.js';
import { addUsageCommand } from './usage/index.js';

const { version } = createRequire(import.meta.url)('tidemark/package.json') as { version: string };

// The image starts Node with these. Libraries hand `execArgv` on to their threads, and a thread refuses V8's flags.
process.execArgv = process.execArgv.filter(
  (flag) => !/^--(min-semi-space-size=|no-memory-reducer$)/.test(flag),
);

const program = new Command('tidemark')
  .description(
    'Host A2A agents on an event log. Every flag is also a variable: --api-keys is TIDEMARK_API_KEYS.',
  )
  .version(version)
  .exitOverride();

// Each group imports its heavy code inside its actions, so that `tidemark get` does not load Nest.
addDevCommands(program.commandsGroup('Develop:'));
addRoleCommands(program.commandsGroup('Run a role:'));
addClientCommands(program.commandsGroup('Work with tasks:'));
addAuditCommands(program.commandsGroup('Audit:'));
addTeamCommands(program.commandsGroup('Operate:'));
addUsageCommand(program);
addKeyCommands(program);

try {
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) process.exit(error.exitCode === 0 ? 0 : 2);
  console.error(`tidemark: ${error instanceof Error ? error.message : String(error)}`);
  process.exit(error instanceof UsageError ? 2 : 1);
}
