import type { Command } from 'commander';

export function addKeyCommands(program: Command): void {
  const collect = (item: string, earlier: string[] = []) => [...earlier, ...item.split(',')];
  program
    .command('key')
    .summary('make an API key')
    .description('Make an API key. It is printed once, and only its digest goes into the key file.')
    .argument('<subject>', 'who the key stands for; keys with one subject share their tasks')
    .option('--api-keys <file>', 'key file to add it to, made if missing [TIDEMARK_API_KEYS]')
    .option('--role <role>', 'auditor, operator, or a role of your own for agents to read', collect)
    .option('--agent <id>', 'an agent that the key may use (default: all)', collect)
    .option('--json', 'print { key, entry } as JSON')
    .action(async (subject: string, options: object) => {
      const { makeKey } = await import('./make-key.js');
      makeKey(subject, options);
    });
}
