import type { ComponentChildren } from 'preact';
import { useState } from 'preact/hooks';
import { number } from './format.js';

interface Props<Item> {
  items: readonly Item[];
  limit: number;
  /** Keeps the end of the list in view, in place of its start. */
  latest?: boolean;
  children: (item: Item, index: number) => ComponentChildren;
}

/** An agent decides how long a list is, so only part of one is drawn until the reader asks for more. */
export function Capped<Item>({ items, limit, latest, children }: Props<Item>) {
  const [room, setRoom] = useState(limit);
  const hidden = Math.max(0, items.length - room);
  const start = latest ? hidden : 0;
  const more = hidden > 0 && (
    <button type="button" class="more" onClick={() => setRoom(room * 2)}>
      Show {latest ? 'earlier' : 'more'} ({number(hidden)} hidden)
    </button>
  );
  return (
    <>
      {latest && more}
      {items.slice(start, start + room).map((item, index) => children(item, start + index))}
      {!latest && more}
    </>
  );
}
