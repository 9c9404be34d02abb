import { EventSourceParserStream } from 'eventsource-parser/stream';

/** A test reads the wire as it is, and its assertions check the shape. */
export type Wire = any;

export interface SseFrame {
  id: string | undefined;
  event: string | undefined;
  /** The frame's data, parsed as JSON. */
  data: Wire;
}

/** A response's frames as they arrive. Leaving the loop drops the connection. */
export async function* sseFrames(response: Response): AsyncGenerator<SseFrame, void> {
  if (!response.body || !response.headers.get('content-type')?.startsWith('text/event-stream')) {
    throw new Error(`expected an event stream, got ${response.status}: ${await response.text()}`);
  }
  const events = response.body
    .pipeThrough(new TextDecoderStream())
    .pipeThrough(new EventSourceParserStream());
  for await (const { id, event, data } of events) yield { id, event, data: JSON.parse(data) };
}

/** Reads a stream to its end, or drops it after `limit` items. */
export async function collect<Item>(stream: AsyncIterable<Item>, limit = Infinity): Promise<Item[]> {
  const items: Item[] = [];
  for await (const item of stream) if (items.push(item) >= limit) break;
  return items;
}
