/** How many requests one ingest process had refused for one cause in one minute, when it last said. */
export type RefusalCount = [minute: number, writer: string, cause: string, count: number];

/** A source's counts of refused requests. Each is a running total, so reading one twice changes nothing. */
export class Refusals {
  readonly #entries = new Map<string, { said: RefusalCount; offset: number }>();

  enter(said: RefusalCount, offset: number): void {
    const name = said.slice(0, 3).join();
    if (said[3] >= (this.#entries.get(name)?.said[3] ?? 0)) this.#entries.set(name, { said, offset });
  }

  /** Those that the log holds only before `offset`; without it, all. */
  counts(offset = Infinity): RefusalCount[] {
    return [...this.#entries.values()].filter((entry) => entry.offset < offset).map(({ said }) => said);
  }

  forgetBefore(time: number): void {
    for (const [name, { said }] of this.#entries) if (said[0] < time) this.#entries.delete(name);
  }
}
