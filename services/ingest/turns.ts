import { Batcher } from '../../lib/async/batcher.js';

/** A millisecond or two of verifying and encoding. */
const BYTES_A_TURN = 640 * 1024;

/**
 * Keeps the event loop's turns short. Node accepts one new connection a turn, so if every open connection were
 * served in each, an overloaded ingest would leave new ones waiting without even a 503.
 */
export class Turns {
  readonly #waiting = new Batcher<{ bytes: number; go: () => void }>({
    maxSize: BYTES_A_TURN,
    sizeOf: ({ bytes }) => bytes,
    flush(due): Promise<void> {
      for (const { go } of due) go();
      return Promise.resolve();
    },
  });

  /** Resolves in a turn that has room for this much work. */
  wait(bytes: number): Promise<void> {
    return new Promise((go) => this.#waiting.add({ bytes, go }));
  }
}
