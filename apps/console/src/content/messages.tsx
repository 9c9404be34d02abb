import { textOf, type Message, type Part } from 'tidemark/client';
import { Capped } from '../ui/capped.js';
import { plainText } from './paint.js';
import { SectionView } from './section-view.js';
import { separateSectionsOf } from './sections.js';

const LONG_LINES = 40;

export function Messages({ messages }: { messages: Message[] }) {
  return (
    <Capped items={messages} limit={100} latest>
      {({ role, parts }, index) => (
        <MessageView key={index} from={role === 'ROLE_USER' ? 'User' : 'Agent'} parts={parts} />
      )}
    </Capped>
  );
}

export function MessageView({ from, parts }: { from: 'User' | 'Agent'; parts: Part[] }) {
  return (
    <div class="message" data-from={from}>
      <span class="from">{from}</span>
      <Capped items={separateSectionsOf(parts)} limit={30}>
        {(section, index) =>
          section.kind === 'text' &&
          section.blocks.blocks.length === 1 &&
          section.blocks.lines < LONG_LINES ? (
            <p key={index} dir="auto">
              {plainText(section.blocks.toString())}
            </p>
          ) : (
            <SectionView key={index} section={section} name="attachment" />
          )
        }
      </Capped>
    </div>
  );
}

/** One line that stands for a message. */
export function gistOf(parts: Part[] | undefined): string {
  const text = plainText(textOf(parts?.slice(0, 10), ' ').slice(0, 400))
    .replace(/\s+/g, ' ')
    .trim();
  const first = parts?.find((part) => part.text === undefined);
  if (text || !first) return text;
  const other = first.raw === undefined ? (first.url ?? JSON.stringify(first.data ?? null)) : 'A file';
  return (first.filename ?? other).slice(0, 400);
}
