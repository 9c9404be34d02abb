import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createRequire } from 'node:module';
import { extname } from 'node:path';
import { fileURLToPath } from 'node:url';
import { stripVTControlCharacters } from 'node:util';
import { defineAgent } from 'tidemark/agent';

// The operator chooses the command. Nothing from a message ever reaches it.
const { TEST_RUNNER_COMMAND, TEST_RUNNER_FOLDER } = process.env;

function startSuite() {
  // The worker's own settings hold credentials, which the code under test has no use for.
  const env = Object.fromEntries(
    Object.entries(process.env).filter(([name]) => !/^(TIDEMARK|NATS)_/.test(name)),
  );
  const args = TEST_RUNNER_COMMAND
    ? [TEST_RUNNER_COMMAND]
    : ['exec "$0" "$@"', process.execPath, ...sampleSuite()];
  const [command, ...rest] = args;
  // Its own process group lets a cancel end all that the command started.
  return spawn('sh', ['-c', `exec 2>&1; ${command}`, ...rest], {
    cwd: TEST_RUNNER_FOLDER,
    env,
    detached: true,
    stdio: ['ignore', 'pipe', 'ignore'],
  });
}

function sampleSuite(): string[] {
  const extension = extname(fileURLToPath(import.meta.url));
  const suite = fileURLToPath(new URL(`sample-suite/token-bucket.spec${extension}`, import.meta.url));
  return [
    ...(extension === '.ts' ? ['--import', createRequire(import.meta.url).resolve('tsx')] : []),
    '--test-reporter=spec',
    suite,
  ];
}

/** Reads the closing summary of node:test, Vitest, Jest, Mocha or pytest. */
function countIn(summary: string, word: 'pass' | 'fail'): number | undefined {
  const counts = stripVTControlCharacters(summary).matchAll(
    new RegExp(`^[#ℹ] ${word} (\\d+)|(\\d+) ${word}(?:ed|ing)`, 'gm'),
  );
  const last = [...counts].at(-1);
  return last && Number(last[1] ?? last[2]);
}

export default defineAgent({
  id: 'test-runner',
  card: {
    name: 'Test runner',
    description: "Runs the project's test suite and streams its log.",
    skills: [{ id: 'run-tests', name: 'Run the tests', tags: ['ci'], examples: ['Run the tests'] }],
    defaultOutputModes: ['text/plain', 'application/json'],
  },

  async run(task) {
    const suite = startSuite();
    await once(suite, 'spawn');
    const exit = once(suite, 'close') as Promise<[code: number | null]>;
    const kill = () => {
      try {
        process.kill(-Number(suite.pid), 'SIGKILL');
      } catch {
        // It has already ended.
      }
    };
    task.signal.addEventListener('abort', kill);

    const log = task.artifact('test-log', { name: 'test-log', mediaType: 'text/plain' });
    let summary = '';
    try {
      for await (const text of suite.stdout.setEncoding('utf8') as AsyncIterable<string>) {
        await log.write(text);
        summary = (summary + text).slice(-256 * 1024);
      }
      await exit;
    } finally {
      kill();
    }
    await log.end();

    const [exitCode] = await exit;
    const passed = countIn(summary, 'pass');
    const failed = countIn(summary, 'fail') ?? 0;
    await task.artifact('test-result', { name: 'test-result' }).end({ data: { passed, failed, exitCode } });
    const verdict =
      passed === undefined && failed === 0
        ? `The command exited with ${exitCode} and reported no counts.`
        : `${passed ?? 0} passed, ${failed} failed.`;
    await (exitCode === 0 ? task.complete(verdict) : task.fail(verdict));
  },
});
