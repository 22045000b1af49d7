import { useEffect, useState } from 'preact/hooks';

/** A value that lives outside the component tree. */
export class Cell<Value> {
  readonly #listeners = new Set<(value: Value) => void>();

  constructor(private current: Value) {}

  get value(): Value {
    return this.current;
  }

  set(value: Value): void {
    this.current = value;
    for (const listener of this.#listeners) listener(value);
  }

  /** Returns the way to stop. */
  watch(listener: (value: Value) => void): () => void {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  }
}

export function useCell<Value>(cell: Cell<Value>): Value {
  const [value, setValue] = useState(cell.value);
  useEffect(() => {
    setValue(cell.value);
    return cell.watch(setValue);
  }, [cell]);
  return value;
}
