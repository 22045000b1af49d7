import { crc32 } from 'node:zlib';
import sql from 'sql-template-tag';
import { groupBy } from '../collections.js';
import type { Slice } from '../log/event-log.js';
import type { Queries } from '../store/store.js';
import type { Checkpoint, GenerationRow } from './tables.js';

/** How far something has read each partition of the log. */
export class Progress {
  readonly #checkpoints: Map<number, Checkpoint>;

  constructor(
    readonly consumer: string,
    readonly generation: number,
    checkpoints: readonly Checkpoint[],
  ) {
    this.#checkpoints = new Map(checkpoints.map((checkpoint) => [checkpoint.log_partition, checkpoint]));
  }

  all(): Checkpoint[] {
    return [...this.#checkpoints.values()];
  }

  /** A partition that has never been read is at zero. */
  at(partition: number): Checkpoint {
    return (
      this.#checkpoints.get(partition) ?? {
        consumer: this.consumer,
        generation: this.generation,
        log_partition: partition,
        next_offset: 0,
        last_offset: null,
        last_crc: null,
        first_offset: 0,
        rewind_to: null,
      }
    );
  }

  next(partition: number): number {
    return this.at(partition).next_offset;
  }

  /** The condition on every write: whoever read `slice` did so from where the checkpoint still is. */
  continuesWith(slice: Slice): boolean {
    const { next_offset, rewind_to } = this.at(slice.partition);
    return next_offset === slice.from && rewind_to === null;
  }

  /** Moves past `slice`, and returns the row to save. */
  advance({ partition, next, records }: Slice): Checkpoint {
    const last = records.at(-1);
    const moved = { ...this.at(partition), next_offset: next };
    if (last) Object.assign(moved, { last_offset: last.offset, last_crc: crc32(last.value) });
    this.#checkpoints.set(partition, moved);
    return moved;
  }
}

export interface Generation extends GenerationRow {
  progress: Progress;
}

export interface Generations {
  live: Generation;
  building: Generation | undefined;
}

type JoinedRow = GenerationRow & (Checkpoint | { log_partition: null });

/** One statement, so that it never sees half a swap. */
const JOINED = sql`select * from generations left join checkpoints using (consumer, generation)`;

function generationsIn(rows: JoinedRow[], consumer: string): Generations {
  const generationWhere = (live: number): Generation | undefined => {
    const own = rows.filter((row) => row.live === live);
    const read = own.filter((row): row is GenerationRow & Checkpoint => row.log_partition !== null);
    return own[0] && { ...own[0], progress: new Progress(consumer, own[0].generation, read) };
  };
  const live = generationWhere(1);
  if (!live) throw new Error(`consumer ${consumer} is not registered`);
  return { live, building: generationWhere(0) };
}

export async function loadGenerations(db: Queries, consumer: string): Promise<Generations> {
  return generationsIn(await db.all(sql`${JOINED} where consumer = ${consumer}`), consumer);
}

/** Those of every enabled consumer, by name. */
export async function loadEnabledGenerations(db: Queries): Promise<Generations[]> {
  const rows = await db.all<JoinedRow>(
    sql`${JOINED} where consumer in (select name from consumers where enabled = 1) order by consumer`,
  );
  return [...groupBy(rows, ({ consumer }) => consumer)].map(([name, own]) => generationsIn(own, name));
}
