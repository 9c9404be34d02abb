import { once } from 'node:events';
import { Worker } from 'node:worker_threads';

export default {
  id: 'threaded',
  card: { name: 'Threaded', description: "Answers from a thread, to which it hands the process's flags" },
  async run() {
    const code = 'require("node:worker_threads").parentPort.postMessage("from a thread")';
    const [answer] = await once(new Worker(code, { eval: true, execArgv: process.execArgv }), 'message');
    return answer;
  },
};
