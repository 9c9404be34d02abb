import { useLayoutEffect, useState } from 'preact/hooks';

/** A value that lives outside the component tree. */
export class Observable<Value> {
  readonly listeners = new Set<(value: Value) => void>();

  constructor(public value: Value) {}

  set(value: Value): void {
    this.value = value;
    for (const listener of this.listeners) listener(value);
  }
}

export function useObserved<Value>(observable: Observable<Value>): Value {
  const [value, setValue] = useState(observable.value);
  useLayoutEffect(() => {
    setValue(observable.value);
    observable.listeners.add(setValue);
    return () => void observable.listeners.delete(setValue);
  }, [observable]);
  return value;
}
