import { setImmediate } from 'node:timers/promises';

export interface BatcherOptions<Item> {
  /** A batch holds at most this much, or a single item that is larger. */
  maxSize: number;
  sizeOf: (item: Item) => number;
  /** Decides the fate of every item itself, and must not reject. */
  flush: (items: Item[]) => Promise<void>;
}

/** Group commit: flushes at once when idle, and gathers while a flush is under way. Keeps order. */
export class Batcher<Item> {
  #queue: Item[] = [];
  #flushing: Promise<void> | undefined;

  constructor(private readonly options: BatcherOptions<Item>) {}

  add(item: Item): void {
    this.#queue.push(item);
    this.#flushing ??= this.#flushAll();
  }

  /** Resolves once everything added so far has been flushed. */
  async drain(): Promise<void> {
    await this.#flushing;
  }

  async #flushAll(): Promise<void> {
    while (this.#queue.length > 0) {
      // Lets the rest of this turn's sockets be read, so that their items share the batch.
      await setImmediate();
      await this.options.flush(this.#take());
    }
    this.#flushing = undefined;
  }

  #take(): Item[] {
    let count = 0;
    let size = 0;
    for (const item of this.#queue) {
      size += this.options.sizeOf(item);
      if (count > 0 && size > this.options.maxSize) break;
      count++;
    }
    return this.#queue.splice(0, count);
  }
}
