import sql, { empty, raw, type Sql } from 'sql-template-tag';
import type { Runtime } from '../../../lib/consumer/consumer.js';
import { firstCopies } from '../../../lib/consumer/event-index.js';
import { describeGaps, skipDamage } from '../../../lib/consumer/gaps.js';
import type { EventRow } from '../../../lib/consumer/tables.js';
import { groupBy, sum } from '../../../lib/collections.js';
import { RequestError } from '../../../lib/errors.js';
import type { Range } from '../../../lib/log/event-log.js';
import { isEvent, type LoggedEvent } from '../../../lib/log/event.js';
import { withoutDeletedText } from '../deletions.js';
import { dispatched, dispatcherIsBehind, type LogEnds } from '../dispatcher.js';
import { Filter } from '../filter.js';
import { CHUNK_BYTES, nextNumber, type Outgoing } from '../queue.js';
import { FANOUT, IS_UNDELIVERED, type MessageRow, type ReplayRow, type SubscriptionRow } from '../tables.js';
import { isSameEvent } from '../undelivered.js';
import type { ReplayRange } from './ranges.js';

/** In place of a subscription's filter, for a replay to which that does not apply. */
export const NO_FILTER = 'null';

const FAILED_A_READ = 1000;
const NEARBY_RECORDS = 256;

type Failure = Pick<MessageRow, 'seq' | 'log_partition' | 'log_offset' | 'event_id' | 'size'>;

export type Scope = Pick<ReplayRow, 'since' | 'until' | 'events' | 'only_failed'>;
export type Subscriber = Pick<SubscriptionRow, 'num' | 'source' | 'kind' | 'events'>;

/** One step of a replay. */
export interface Read {
  events: Outgoing[];
  /** The failed deliveries that cannot be made again, since their subjects have been deleted. */
  withheld: number[];
}

/** The events that a replay with this scope sends to this subscriber. */
export class History {
  readonly #filters: Filter[];

  constructor(
    private readonly runtime: Runtime,
    private readonly subscriber: Subscriber,
    private readonly scope: Scope,
  ) {
    const rules = [subscriber.events, scope.events].filter((json) => json !== null);
    this.#filters = rules
      .filter((json) => json !== NO_FILTER)
      .map((json) => new Filter(json, subscriber.kind));
  }

  /**
   * The ranges that the replay must read. The dispatcher must have reached `ends`, so that the index and the list
   * of deletions are complete up to there.
   */
  async plan(ends: LogEnds): Promise<ReplayRange[]> {
    const { store } = this.runtime;
    if (this.scope.only_failed) {
      const [failed] = await store.all<{ first: number | null; count: number }>(
        sql`select min(seq) as first, count(*) as count from deliveries where ${this.#isFailed()}`,
      );
      if (!failed || failed.first === null) return [];
      const [from, to] = [failed.first, await nextNumber(store, 'message')];
      return [{ partition: 0, from, next: from, to, deliveries: { read: 0, total: failed.count } }];
    }
    if (this.scope.since === null && this.scope.until === null) {
      return ends.map(({ partition, end }) => ({ partition, from: 0, next: 0, to: end }));
    }
    // The concatenation keeps SQLite to the time range, instead of the source's whole index.
    const spans = await store.all<{ log_partition: number; low: number; high: number }>(sql`
      select log_partition, min(log_offset) as low, max(log_offset) as high from events
      where source || '' = ${this.subscriber.source} ${this.#inTime('events')} group by log_partition`);
    return spans.map(({ log_partition: partition, low, high }) => {
      const end = ends.find((each) => each.partition === partition)?.end ?? 0;
      return { partition, from: low, next: low, to: Math.max(Math.min(high + 1, end), low) };
    });
  }

  /** Reads the front of a range and moves it on. Refuses where the log has a gap that nobody has accepted. */
  async read(range: ReplayRange): Promise<Read> {
    const { events, failures } = this.scope.only_failed
      ? await this.#readFailed(range)
      : { events: await this.#readAll(range), failures: [] };
    const { passing, withheld } = await this.#select(events);
    return {
      events: passing,
      withheld: failures.filter(({ event_id }) => withheld.has(event_id)).map(({ seq }) => seq),
    };
  }

  /** One event as it would be sent. Undefined if it is outside the scope. */
  async readOne({ log_partition, log_offset, id }: EventRow): Promise<Outgoing | 'withheld' | undefined> {
    if ((await dispatched(this.runtime.store)).next(log_partition) <= log_offset) throw dispatcherIsBehind();
    const [event] = await this.#eventsOf(log_partition, [{ log_offset, event_id: id }]);
    if (!event)
      throw new RequestError('gone', 'the log no longer holds this event, or its body cannot be read');
    const { passing, withheld } = await this.#select(this.#isInTime(event) ? [event] : []);
    return withheld.size > 0 ? 'withheld' : passing[0];
  }

  /** From the indexes alone, so it also counts withheld events, and those that a `where` would leave out. */
  async countAtMost(): Promise<number> {
    const counts = await this.runtime.store.all<{ type: string; count: number }>(
      this.scope.only_failed
        ? sql`select type, count(*) as count ${this.#lastFailures()} group by type`
        : sql`select type, count(*) as count from events
            where source = ${this.subscriber.source} ${this.#inTime('events')} group by type`,
    );
    return sum(counts.filter(({ type }) => this.#mayPass(type)).map(({ count }) => count));
  }

  /** The events that pass the filters, and the ids of those that are withheld for deleted text. */
  async #select(events: Outgoing[]): Promise<{ passing: Outgoing[]; withheld: Set<string> }> {
    const fitting = events.filter(({ type }) => this.#mayPass(type));
    // Conditions see what would be sent, so that a count cannot confirm a guess at deleted text.
    const sendable = await withoutDeletedText(this.runtime.store, this.subscriber, fitting);
    const withheld = new Set(sendable.length === fitting.length ? [] : fitting.map(({ id }) => id));
    for (const { id } of sendable) withheld.delete(id);
    return {
      passing: sendable.filter((event) => this.#filters.every((filter) => filter.passes(event))),
      withheld,
    };
  }

  #isInTime({ receivedAt }: Outgoing): boolean {
    return receivedAt >= (this.scope.since ?? -Infinity) && receivedAt < (this.scope.until ?? Infinity);
  }

  #mayPass(type: string): boolean {
    return this.#filters.every((filter) => filter.mayPass(type));
  }

  /** The front of a range of the log, without later copies of an event, and the offset at which to go on. */
  async #readLog({ partition, ...range }: Range): Promise<{ events: LoggedEvent[]; next: number }> {
    const { log, store } = this.runtime;
    const checkpoint = (await dispatched(store)).at(partition);
    const from = Math.max(range.from, checkpoint.first_offset);
    // The dispatcher is short of the range's end only if it has gone back in a log that was replaced.
    const to = Math.min(range.to, checkpoint.next_offset);
    if (from >= to) return { events: [], next: range.to };
    const slice = await log.read({ partition, from, to }, CHUNK_BYTES);
    if (slice.damage) {
      return { events: [], next: Math.min(await skipDamage(this.runtime, FANOUT, slice.damage), range.to) };
    }
    if (slice.outside) {
      const { start } = slice.outside;
      const gap =
        start > from
          ? ({ kind: 'deleted', partition, from, to: start } as const)
          : ({ kind: 'replaced', partition, before: to } as const);
      throw new RequestError('conflict', describeGaps(log, FANOUT, [gap]));
    }
    const [copies] = await firstCopies(this.runtime, [slice]);
    const events = (copies?.decoded ?? [])
      .filter(isEvent)
      .filter(({ source, bodyError }) => source === this.subscriber.source && bodyError === undefined);
    return { events, next: Math.min(slice.next, range.to) };
  }

  async #readAll(range: ReplayRange): Promise<Outgoing[]> {
    const { events, next } = await this.#readLog({
      partition: range.partition,
      from: range.next,
      to: range.to,
    });
    range.next = next;
    return events.filter((event) => this.#isInTime(event));
  }

  /** The store keeps no body of a delivery that has failed, so these come from the log too. */
  async #readFailed(range: ReplayRange): Promise<{ events: Outgoing[]; failures: Failure[] }> {
    const found = await this.runtime.store.all<Failure>(sql`
      select deliveries.seq, log_partition, log_offset, event_id, size ${this.#lastFailures()}
        and deliveries.seq >= ${range.next} and deliveries.seq < ${range.to}
      order by deliveries.seq limit ${FAILED_A_READ}`);
    const failures: Failure[] = [];
    let bytes = 0;
    for (const failure of found) {
      failures.push(failure);
      if ((bytes += failure.size) >= CHUNK_BYTES) break;
    }
    const events: Outgoing[] = [];
    for (const [partition, own] of groupBy(failures, ({ log_partition }) => log_partition)) {
      events.push(...(await this.#eventsOf(partition, own)));
    }
    const last = failures.at(-1);
    range.next = last ? last.seq + 1 : range.to;
    if (range.deliveries) range.deliveries.read += failures.length;
    return { events, failures };
  }

  /** Failures that lie close together in the partition share a read. */
  async #eventsOf(
    partition: number,
    failures: Pick<Failure, 'log_offset' | 'event_id'>[],
  ): Promise<Outgoing[]> {
    const idAt = new Map(failures.map(({ log_offset, event_id }) => [log_offset, event_id]));
    const offsets = [...idAt.keys()].sort((a, b) => a - b);
    const found: Outgoing[] = [];
    let readTo = 0;
    for (const from of offsets) {
      if (from < readTo) continue;
      const to = (offsets.findLast((offset) => offset < from + NEARBY_RECORDS) ?? from) + 1;
      const { events, next } = await this.#readLog({ partition, from, to });
      for (const event of events) {
        // The body is copied, because it is a view of the whole read and would keep that in memory.
        if (idAt.get(event.offset) === event.id) found.push({ ...event, body: Buffer.from(event.body) });
      }
      readTo = next;
    }
    return found;
  }

  #isFailed(): Sql {
    return sql`deliveries.subscription = ${this.subscriber.num} and ${IS_UNDELIVERED}`;
  }

  /** The undelivered events that no replay has queued again. */
  #lastFailures(): Sql {
    const { num } = this.subscriber;
    return sql`from deliveries cross join messages
      where messages.seq = deliveries.seq and ${this.#isFailed()} ${this.#inTime('messages')}
      and not exists (select 1 from messages later cross join replays
        where ${isSameEvent('later', 'messages')} and later.seq > messages.seq
          and replays.id = later.replay and replays.subscription = ${num} and replays.state <> 'cancelled'
          and coalesce((select sent.status from deliveries sent where sent.subscription = ${num} and sent.seq = later.seq),
            'pending') = 'pending')`;
  }

  #inTime(table: string): Sql {
    const { since, until } = this.scope;
    return sql`${since === null ? empty : sql`and ${raw(table)}.received_at >= ${since}`}
      ${until === null ? empty : sql`and ${raw(table)}.received_at < ${until}`}`;
  }
}
