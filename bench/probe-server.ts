// Loaded into a role with --import. It lets the benchmark profile only the work that it times, and weigh the heap.
import { createServer } from 'node:http';
import { Session } from 'node:inspector/promises';
import { join } from 'node:path';

const session = new Session();
session.connect();

async function answer(question: string | undefined): Promise<object> {
  if (question === '/stop') return (await session.post('Profiler.stop')).profile;
  if (question === '/start') {
    await session.post('Profiler.enable');
    await session.post('Profiler.start');
    return {};
  }
  globalThis.gc?.();
  return process.memoryUsage();
}

createServer(
  (request, response) => void answer(request.url).then((body) => response.end(JSON.stringify(body))),
)
  .listen(join(process.env.BENCH_PROBES ?? '', `${process.pid}.sock`))
  .unref();
