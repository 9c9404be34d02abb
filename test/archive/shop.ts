import { buffer } from 'node:stream/consumers';
import { pathToFileURL } from 'node:url';
import { gunzipSync } from 'node:zlib';
import { onTestFinished } from 'vitest';
import { provision } from '#features/teams';
import type { AgentTask } from '#public/agent';
import { RESUME_EXTENSION } from '#rules/protocol';
import { findStream, subjectsIn, type Broker } from '#stores/jetstream';
import { agentLog } from '#stores/log';
import { openObjectStore, type ObjectStore } from '#stores/objects';
import { connect } from '../audit/scripted-log.js';
import { callerOf, shop } from '../deploys/shop.js';
import { keysIn } from '../files/contract.js';
import {
  collect,
  rpc,
  rpcStream,
  scratchDir,
  startStack,
  until,
  userMessage,
  type Stack,
  type StackOptions,
  type Wire,
} from '../support/index.js';
import { S3_ENVIRONMENT } from '../support/seaweedfs.js';

export const folderUrl = () => pathToFileURL(scratchDir('objects')).href;

const firstText = ({ history }: Wire): string => history[0].parts[0].text.slice(0, 20);

/** The first word of a message says what to do. */
async function run(task: AgentTask): Promise<void> {
  const [word, rest = ''] = task.text.split(' ', 2);
  const out = task.artifact('out');
  if (word === 'ask') return task.ask('Sure?');
  if (word === 'reply') return task.reply('Hello');
  if (word === 'note') await task.context.append([rest]);
  if (word === 'stream') for (let n = 0; n < 20; n += 1) await task.step('write', () => out.write(`${n} `));
  if (word === 'large') await out.write(rest.repeat(1_500_000));
  if (word === 'call') await out.write(JSON.stringify((await task.call('shop', 'child')).artifacts));
  if (word === 'file') return out.end(await task.writeFile('kept.txt', () => [Buffer.from(rest)]));
  if (word === 'fail') await task.step('break', () => Promise.reject(new Error('It broke.')));
  if (word !== 'recall') return out.end(`did ${task.text}`);
  const [earlier, referenced] = [await task.earlierTasks(), await task.referencedTasks()];
  const sizes = referenced.map(({ artifacts }) => JSON.stringify(artifacts).length);
  await out.end(JSON.stringify({ earlier: earlier.map(firstText), sizes, notes: await task.context.load() }));
}

/** A deployment with an object store, whose one agent counts its runs. */
export class Shop {
  /** The task of each run, in order. */
  readonly runs: string[] = [];
  readonly caller = callerOf(() => this.stack);
  readonly agent = {
    ...shop('1', (task) => (this.runs.push(task.id), run(task))),
    limits: { perContext: 1 },
  };
  stack!: Stack;
  broker!: Broker;
  store!: ObjectStore;

  static async open(url: string, options: StackOptions = {}, replies = 'task'): Promise<Shop> {
    const opened = new Shop();
    const env = { ...S3_ENVIRONMENT, TIDEMARK_OBJECT_STORE: url, ...options.env };
    opened.stack = await startStack({
      agents: [{ ...opened.agent, replies }],
      inProcess: true,
      ...options,
      env,
    });
    [opened.broker, opened.store] = await Promise.all([connect(opened.stack.natsUrl), openObjectStore(url)]);
    return opened;
  }

  rpc(method: string, params: object, headers?: Record<string, string>) {
    return rpc(this.stack.agentUrl('shop'), method, params, { headers });
  }

  /** Gives the message too, to send again. */
  async send(text: string, fields?: object, headers?: Record<string, string>) {
    const message = userMessage(text, fields);
    const { result, error } = await this.rpc('SendMessage', { message }, headers);
    if (error) throw new Error(JSON.stringify(error));
    return { message, result, id: result.task?.id as string };
  }

  async recall(fields: object): Promise<Wire> {
    const { result } = await this.send('recall', fields);
    return JSON.parse(result.task.artifacts[0].parts[0].text);
  }

  /** The task's stream after that generation. */
  async resume(id: string | undefined, after: number): Promise<Wire[]> {
    const headers = { 'Last-Event-ID': `${after}`, 'A2A-Extensions': RESUME_EXTENSION };
    return collect(rpcStream(this.stack.agentUrl('shop'), 'SubscribeToTask', { id }, { headers }));
  }

  provision(wanted: Parameters<typeof provision>[2]) {
    return provision(this.broker, 'shop', { team: 'shop', ...wanted });
  }

  /** The subjects, in any stream, that belong to a task or a context. */
  async leftInNats(): Promise<string[]> {
    const streams = ['TM_PUSH', 'TM_PUSH_DUE'];
    for (const { names } of await agentLog({ broker: this.broker, agent: 'shop' }).partitions())
      streams.push(names.logStream, names.blobStream, names.workStream, names.wakeStream, names.indexStream);
    const left: string[] = [];
    for (const stream of streams)
      if (await findStream(this.broker, stream)) left.push(...(await subjectsIn(this.broker, stream, '>')));
    return left.filter((subject) => /[0-9a-f]{8}/.test(subject));
  }

  /** Waits until NATS holds nothing of any task but these. */
  async archived(...but: string[]): Promise<void> {
    const others = async () =>
      (await this.leftInNats()).filter((left) => !but.some((id) => left.includes(id)));
    await until(async () => {
      const left = await others();
      if (left.length > 0) throw new Error(`NATS still has ${left.join(', ')}`);
      return true;
    }, 30_000);
  }

  async close(): Promise<void> {
    this.store.close();
    await this.broker.close();
    await this.stack.stop();
  }
}

/** One with a folder for its store, which closes when the test ends. */
export async function shopForTest(options?: StackOptions): Promise<Shop> {
  const opened = await Shop.open(folderUrl(), options);
  onTestFinished(() => opened.close());
  return opened;
}

/** Every segment, as `zcat` gives it. */
export async function archiveText(store: ObjectStore, folder = 'archive'): Promise<string> {
  let text = '';
  for (const key of await keysIn(store, folder)) {
    const content = await store.get(key);
    if (content) text += gunzipSync(await buffer(content)).toString();
  }
  return text;
}
