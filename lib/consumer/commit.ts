import { Counter } from 'prom-client';
import sql from 'sql-template-tag';
import { describeError } from '../errors.js';
import type { Decoded } from '../log/codec.js';
import type { Slice } from '../log/event-log.js';
import { isEvent, type LoggedEvent } from '../log/event.js';
import { DataRefused } from '../store/store.js';
import { lockOf, type Batch, type Consumer, type Runtime } from './consumer.js';
import type { FirstCopies } from './event-index.js';
import { behind, swap, tableIn } from './generations.js';
import { loadGenerations, type Generation, type Generations } from './progress.js';
import { checkpoints, deadLetters, type DeadLetterRow } from './tables.js';

const handled = new Counter({
  name: 'hooklog_consumer_events_total',
  help: 'Events that a consumer has handled live, duplicates left out',
  labelNames: ['consumer'],
});

interface Understood<Fact> {
  event: LoggedEvent;
  fact: Fact;
}

interface Failure {
  record: Decoded;
  reason: string;
}

interface Part<Fact> {
  slice: Slice;
  events: number;
  understood: Understood<Fact>[];
  failures: Failure[];
}

type Apply = <Fact>(
  consumer: Consumer<Fact>,
  understood: Understood<Fact>[],
  batch: Batch,
) => Promise<Failure[]>;

function understand<Fact>(consumer: Consumer<Fact>, { slice, decoded }: FirstCopies): Part<Fact> {
  const part: Part<Fact> = { slice, events: decoded.length, understood: [], failures: [] };
  for (const record of decoded) {
    if (!isEvent(record)) {
      part.failures.push({ record, reason: record.reason });
      continue;
    }
    try {
      const fact = consumer.understand(record);
      if (fact !== undefined) part.understood.push({ event: record, fact });
    } catch (error) {
      part.failures.push({ record, reason: describeError(error) });
    }
  }
  return part;
}

const applyAll: Apply = async (consumer, understood, batch) => {
  const facts = understood.map(({ fact }) => fact);
  if (facts.length > 0) await consumer.apply(facts, batch);
  return [];
};

/** Halves the batch until the events that the database refuses stand alone, and applies the rest. */
const applyAcceptable: Apply = async (consumer, understood, batch) => {
  await batch.tx.run(sql`savepoint attempt`);
  let refusal: DataRefused | undefined;
  try {
    await applyAll(consumer, understood, batch);
  } catch (error) {
    if (!(error instanceof DataRefused)) throw error;
    refusal = error;
    await batch.tx.run(sql`rollback to savepoint attempt`);
  }
  await batch.tx.run(sql`release savepoint attempt`);
  if (!refusal) return [];
  const reason = `the store refused it: ${refusal.message}`;
  if (understood.length === 1) return understood.map(({ event }) => ({ record: event, reason }));
  const half = understood.length >> 1;
  return [
    ...(await applyAcceptable(consumer, understood.slice(0, half), batch)),
    ...(await applyAcceptable(consumer, understood.slice(half), batch)),
  ];
};

function toDeadLetter({ consumer, generation }: Generation, { record, reason }: Failure): DeadLetterRow {
  const event = isEvent(record) ? record : undefined;
  return {
    consumer,
    generation,
    log_partition: record.partition,
    log_offset: record.offset,
    source: event?.source ?? null,
    event_id: event?.id ?? null,
    type: event?.type ?? null,
    reason,
    failed_at: Date.now(),
  };
}

/**
 * Folds slices, in one transaction, into each generation whose checkpoint they continue, and swaps a rebuild
 * that has caught up. A stale owner's slices continue nothing, and so change nothing. A rebuild never passes
 * the live generation; once level with it in a partition, both take the same slices.
 */
export async function commit<Fact>(
  runtime: Runtime,
  consumer: Consumer<Fact>,
  batch: FirstCopies[],
): Promise<Generations> {
  const parts = batch.map((copies) => understand(consumer, copies));

  async function attempt(apply: Apply): Promise<Generations> {
    const count = { events: 0, deadLetters: 0 };
    const after = await runtime.store.transaction(async (tx) => {
      await tx.lock(lockOf(consumer.name));
      const { live, building } = await loadGenerations(tx, consumer.name);
      for (const target of [live, building]) {
        if (target?.version !== consumer.version) continue;
        const due = parts.filter(
          ({ slice }) =>
            target.progress.continuesWith(slice) &&
            (target === live || slice.next <= live.progress.next(slice.partition)),
        );
        const table: Batch['table'] = (shape) => tableIn(target.generation, shape);
        const understood = due.flatMap((part) => part.understood);
        const refused = await apply(consumer, understood, {
          tx,
          table,
          live: target === live,
          now: Date.now(),
        });
        const failures = [...due.flatMap((part) => part.failures), ...refused];
        const letters = failures.map((failure) => toDeadLetter(target, failure));
        await tx.write(deadLetters, letters, 'replace');
        const moved = due.map(({ slice }) => target.progress.advance(slice));
        await tx.write(checkpoints, moved, 'replace');
        if (target !== live) continue;
        count.events = due.reduce((total, part) => total + part.events, 0);
        count.deadLetters = failures.length;
      }
      const level = building?.version === consumer.version && behind({ live, building }).length === 0;
      return level ? swap(tx, live, building) : { live, building };
    });
    handled.inc({ consumer: consumer.name }, count.events);
    if (count.deadLetters > 0) {
      runtime.logger.warn(
        { consumer: consumer.name, count: count.deadLetters },
        'events became dead letters',
      );
    }
    return after;
  }

  try {
    return await attempt(applyAll);
  } catch (error) {
    if (!(error instanceof DataRefused)) throw error;
    return attempt(applyAcceptable);
  }
}
