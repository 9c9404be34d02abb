import { useLayoutEffect, useRef, useState } from 'preact/hooks';

const NEAR_PX = 24;

/** Keeps a scrolling box at its end while its one child grows, until the reader scrolls back. */
export function useStickToEnd(atFirst: boolean) {
  const ref = useRef<HTMLDivElement>(null);
  const sticks = useRef(atFirst);
  const [away, setAway] = useState(false);

  const toEnd = () => {
    sticks.current = true;
    ref.current?.scrollTo({ top: ref.current.scrollHeight });
  };

  useLayoutEffect(() => {
    const box = ref.current!;
    const isAtEnd = () => box.scrollHeight - box.scrollTop - box.clientHeight < NEAR_PX;
    let top = box.scrollTop;
    const notePosition = () => {
      // Growth also leaves the box short of its end. Only a move upwards is the reader's doing.
      if (box.scrollTop !== top) sticks.current = isAtEnd() || (sticks.current && box.scrollTop > top);
      top = box.scrollTop;
      setAway(!sticks.current && !isAtEnd());
    };
    const observer = new ResizeObserver(() => {
      if (sticks.current) toEnd();
      notePosition();
    });
    observer.observe(box.firstElementChild!);
    box.addEventListener('scroll', notePosition, { passive: true });
    return () => observer.disconnect();
  }, []);

  return { ref, away, toEnd };
}
