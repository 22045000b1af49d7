// An ordered subscriber gets the events of each key one at a time, in the log's order. The rules:
//
// 1. No event arrives before every earlier event of its key has been answered with a 2xx.
// 2. No two requests of a key are open at once.
// 3. Once an event has arrived, no earlier event of its key arrives again.
//
// The first has no exception. `isLate` and `goesBackWithStore` are the only exceptions to the others.
import type { Findings } from '../findings.js';
import type { Timeline } from '../timeline.js';
import type { Logged } from './log.js';

/** A worker that wakes from a freeze has this long to write the requests that it had already begun. */
const WAKING_MS = 3000;
/** After the store has gone back, a worker may go on from memory until its lease would have ended. */
const LEASE_MS = 10_000;

/** One request, as the subscriber saw it. */
export interface Arrival {
  id: string;
  at: number;
  endedAt: number;
  /** `abandoned` if the sender had closed the connection before the answer: it was killed, or had timed out. */
  outcome: 'accepted' | 'refused' | 'abandoned';
}

export interface OrderFaults {
  lostWrites: Timeline['lostWrites'];
  /** When a fan-out worker woke from a freeze that was long enough to cost it its lease. */
  thaws: number[];
}

/** How much was checked, and how often each exception was needed. */
export interface OrderFigures {
  /** Events that had an earlier one of their key to wait for. */
  followers: number;
  late: number;
  rewinds: number;
}

/**
 * The events of one key in one partition. The log has no order across partitions, and a key moves to another when
 * partitions are added.
 */
class Sequence {
  readonly ids: string[] = [];
  /** By position: when that event was answered with a 2xx. */
  readonly acceptedAt: number[] = [];
  /** By position: when a later event first arrived. Its length is the position of the latest that has arrived. */
  readonly overtakenAt: number[] = [];
  readonly lossesUsed = new Set<object>();
  /** Every event before this position has been answered with a 2xx. */
  private answered = 0;

  firstUnansweredAt(time: number): number {
    while ((this.acceptedAt[this.answered] ?? Infinity) <= time) this.answered++;
    return this.answered;
  }

  /** All from this position on must arrive again, and in order. */
  rewindTo(position: number): void {
    this.acceptedAt.splice(position);
    this.overtakenAt.splice(position);
    this.answered = Math.min(this.answered, position);
  }
}

/** The check of one key's requests, which it takes in the order of their arrival. */
class KeyCheck {
  private readonly sequences = new Map<number, Sequence>();
  private readonly places = new Map<string, { sequence: Sequence; position: number }>();
  private readonly arrived = new Set<string>();
  private readonly repeats = new Set<Arrival>();
  private readonly thawsUsed = new Set<number>();
  private open: Arrival[] = [];

  constructor(
    private readonly faults: OrderFaults,
    private readonly figures: OrderFigures,
    private readonly report: (kind: string, arrival: Arrival, detail: string) => void,
  ) {}

  /** Takes the key's events in the log's order. */
  expect(id: string, partition: number): void {
    const sequence = this.sequences.get(partition) ?? new Sequence();
    this.sequences.set(partition, sequence);
    if (sequence.ids.length > 0) this.figures.followers++;
    this.places.set(id, { sequence, position: sequence.ids.push(id) - 1 });
  }

  see(arrival: Arrival): void {
    if (this.arrived.has(arrival.id)) this.repeats.add(arrival);
    this.arrived.add(arrival.id);
    if (!this.checkPosition(arrival)) return;
    this.open = this.open.filter(({ endedAt }) => endedAt > arrival.at);
    const [other] = this.open;
    if (other && this.isLate(arrival)) return;
    if (other && this.isLate(other)) this.open.shift();
    else if (other) this.report('two events of a key were open at once', arrival, `beside ${other.id}`);
    this.open.push(arrival);
  }

  /** Rules 1 and 3. Returns false for a request that is excused as late. */
  private checkPosition(arrival: Arrival): boolean {
    const place = this.places.get(arrival.id);
    if (!place) return true;
    const { sequence, position } = place;
    const { ids, acceptedAt, overtakenAt } = sequence;
    const unanswered = sequence.firstUnansweredAt(arrival.at);
    if (unanswered < position) {
      this.report(
        'an event arrived before an earlier one of its key was accepted',
        arrival,
        `before ${ids[unanswered]}`,
      );
    } else if (position < overtakenAt.length && this.repeats.has(arrival)) {
      if (this.goesBackWithStore(arrival, sequence, position)) sequence.rewindTo(position);
      else if (this.isLate(arrival)) return false;
      else
        this.report(
          'an event arrived again after a later one of its key',
          arrival,
          `after ${ids[overtakenAt.length]}`,
        );
    }
    while (overtakenAt.length < position) overtakenAt.push(arrival.at);
    if (arrival.outcome === 'accepted') acceptedAt[position] ??= arrival.endedAt;
    return true;
  }

  /**
   * A store that has gone back in time repeats each key once, from a delivery whose record it has lost. A delivery is
   * recorded before the next of its key is sent, so one that was overtaken before the lost time cannot be among them.
   */
  private goesBackWithStore({ at }: Arrival, sequence: Sequence, position: number): boolean {
    const overtakenAt = sequence.overtakenAt[position]!;
    const loss = this.faults.lostWrites.find(
      (each) =>
        !sequence.lossesUsed.has(each) &&
        at >= each.to &&
        overtakenAt >= each.from &&
        overtakenAt <= each.to + LEASE_MS,
    );
    if (!loss) return false;
    sequence.lossesUsed.add(loss);
    this.figures.rewinds++;
    return true;
  }

  /**
   * A sender cannot take back a request. So a duplicate may land late if its sender has given up on it, or has just
   * woken from a freeze. A frozen worker had at most one request of each key under way.
   */
  private isLate(arrival: Arrival): boolean {
    if (!this.repeats.has(arrival)) return false;
    if (arrival.outcome !== 'abandoned') {
      const { at } = arrival;
      const thaw = this.faults.thaws.find(
        (each) => !this.thawsUsed.has(each) && at >= each && at <= each + WAKING_MS,
      );
      if (thaw === undefined) return false;
      this.thawsUsed.add(thaw);
    }
    this.figures.late++;
    return true;
  }
}

/** `events` are in the log's order. Whether all of them arrived, and no others, is left to `checkReceipts`. */
export function checkOrder(
  { findings, ...faults }: OrderFaults & { findings: Findings },
  events: Map<string, Pick<Logged, 'source' | 'type' | 'key' | 'partition'>>,
  subscriber: { name: string; source: string; wants: (type: string) => boolean; arrivals: Arrival[] },
): OrderFigures {
  const { name, source, wants, arrivals } = subscriber;
  const figures: OrderFigures = { followers: 0, late: 0, rewinds: 0 };
  const report = (kind: string, { id, at }: Arrival, detail: string): void =>
    findings.add(kind, `${name}: ${id} at ${new Date(at).toISOString()}, ${detail}`);
  const byKey = new Map<string, KeyCheck>();
  const byEvent = new Map<string, KeyCheck>();
  for (const [id, event] of events) {
    if (event.source !== source || !wants(event.type)) continue;
    const check = byKey.get(event.key) ?? new KeyCheck(faults, figures, report);
    byKey.set(event.key, check);
    byEvent.set(id, check);
    if (event.partition !== undefined) check.expect(id, event.partition);
  }
  for (const arrival of arrivals) byEvent.get(arrival.id)?.see(arrival);
  return figures;
}
