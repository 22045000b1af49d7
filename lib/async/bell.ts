/** Wakes one waiting loop. A ring that comes while nobody waits is kept, so no wake-up is lost. */
export class Bell {
  #rung = false;
  #wake: (() => void) | undefined;

  ring(): void {
    if (this.#wake) this.#wake();
    else this.#rung = true;
  }

  /** Resolves at the next ring, after `ms`, or when `signal` aborts, whichever comes first. */
  async wait(ms: number, signal?: AbortSignal): Promise<void> {
    if (this.#rung || ms <= 0 || signal?.aborted) {
      this.#rung = false;
      return;
    }
    await new Promise<void>((resolve) => {
      const wake = (): void => {
        clearTimeout(timer);
        signal?.removeEventListener('abort', wake);
        this.#wake = undefined;
        resolve();
      };
      const timer = setTimeout(wake, ms);
      signal?.addEventListener('abort', wake);
      this.#wake = wake;
    });
  }
}
