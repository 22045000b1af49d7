import fc from 'fast-check';
import { created, deleted, failed, minute, ready, type Envelope, type NotesEvent } from './events.js';

const rarely = fc.integer({ min: 0, max: 5 }).map((roll) => roll === 5);
const picks = fc.array(fc.nat(99), { minLength: 1, maxLength: 4 });

// Few distinct instants, so that ties are common; written in two zones, so that they do not sort as text.
const timestamp = fc
  .tuple(fc.nat(4), rarely)
  .map(([at, zoned]) => (zoned ? minute(at - 300).replace('Z', '-05:00') : minute(at)));

const verdict = fc.record({ fails: fc.boolean(), ungrouped: rarely, titled: fc.boolean(), timestamp });

const plan = fc.record({
  uploads: fc.array(
    fc.record({
      parts: fc.array(fc.record({ creationLost: rarely, unmarked: rarely, timestamp }), {
        minLength: 1,
        maxLength: 6,
      }),
      partsNeverSeen: rarely.map(Number),
      pages: fc.boolean(),
      firstPass: fc.option(verdict, { freq: 4 }),
      retries: fc.array(fc.tuple(verdict, picks), { maxLength: 3 }),
    }),
    { minLength: 1, maxLength: 4 },
  ),
  saves: fc.array(fc.string({ unit: 'binary', maxLength: 12 }), { maxLength: 3 }),
  recreations: fc.array(
    fc.record({
      pick: fc.nat(99),
      status: fc.constantFrom('pending', 'ready', 'failed'),
      movedTo: fc.option(fc.nat(4), { freq: 2 }),
      timestamp,
    }),
    { maxLength: 3 },
  ),
  deletions: fc.array(fc.tuple(picks, timestamp), { maxLength: 3 }),
  duplicates: fc.array(fc.nat(99), { maxLength: 8 }),
  order: fc.array(fc.nat(), { minLength: 61, maxLength: 61 }),
});

type Plan = typeof plan extends fc.Arbitrary<infer T> ? T : never;

interface Planned {
  id: number;
  title: string;
  group_id: string | null;
}

const IDS_A_ROUND = 30;

const choose = <T>(from: T[], pick: number): T => from[pick % from.length]!;
const chooseSome = <T>(from: T[], many: number[]): T[] => [...new Set(many.map((n) => choose(from, n)))];

/** The deliveries of a plan. Different rounds share no note, group or event id. */
function play(plan: Plan, round: number, padding = ''): NotesEvent[] {
  const events: NotesEvent[] = [];
  const notes: Planned[] = [];
  const groupName = (index: number): string => `upload-${round}-${index}`;
  const at = (time: string): Envelope => ({ eventId: `msg_${round}_${events.length}`, timestamp: time });
  const add = (title: string, group_id: string | null): Planned =>
    choose(notes, notes.push({ id: round * IDS_A_ROUND + notes.length + 1, title, group_id }) - 1);

  plan.uploads.forEach((upload, index) => {
    const total = upload.parts.length + upload.partsNeverSeen;
    const parts = upload.parts.map((part, position) => {
      const marker = ` (${position + 1}/${total}${upload.pages ? `, p.${position + 1}–${position + 2}` : ''})`;
      const note = add(`Report ${index}${part.unmarked ? '' : marker}`, groupName(index));
      const content = `Part ${note.id}.${padding}`;
      if (!part.creationLost) events.push(created({ ...note, content }, at(part.timestamp)));
      return note;
    });
    const passes = upload.retries.map(([pass, many]) => ({ pass, judged: chooseSome(parts, many) }));
    if (upload.firstPass) passes.unshift({ pass: upload.firstPass, judged: parts });
    for (const { pass, judged } of passes) {
      const items = judged.map(({ id, title }) => (pass.titled ? { id, title } : { id }));
      const group = pass.ungrouped ? undefined : groupName(index);
      events.push((pass.fails ? failed : ready)(group, items, at(pass.timestamp)));
    }
  });
  for (const text of plan.saves) {
    events.push(created({ ...add('A thought', null), content: text + padding }, at(minute(0))));
  }
  for (const { pick, status, movedTo, timestamp: time } of plan.recreations) {
    const note = choose(notes, pick);
    const group_id = movedTo === null ? note.group_id : movedTo === 4 ? null : groupName(movedTo);
    events.push(
      created({ ...note, group_id, status, content: `Take ${events.length}.${padding}` }, at(time)),
    );
  }
  for (const [many, time] of plan.deletions) {
    const ids = chooseSome(notes, many).map(({ id }) => id);
    events.push(deleted(ids, at(time)));
  }
  const copies = events.length > 0 ? plan.duplicates.map((pick) => choose(events, pick)) : [];
  return [...events, ...copies]
    .map((event, index) => ({ event, rank: choose(plan.order, index) }))
    .sort((a, b) => a.rank - b.rank)
    .map(({ event }) => event);
}

/**
 * Up to about 60 deliveries: uploads with lost and unmarked parts, verdicts and their retries, single saves,
 * notes created twice, and deletions, all shuffled and some duplicated.
 */
export const workloads: fc.Arbitrary<NotesEvent[]> = plan.map((value) => play(value, 0));

export interface WorkloadOptions {
  seed: number;
  /** How many deliveries, duplicates included. Without it there is no end. */
  count?: number;
  /** Added to the content of every note. */
  paddingBytes?: number;
}

/** Workloads one after another, made as they are asked for. The same seed gives the same deliveries. */
export function* seededWorkload({
  seed,
  count = Infinity,
  paddingBytes = 0,
}: WorkloadOptions): Generator<NotesEvent> {
  const padding = 'x'.repeat(paddingBytes);
  let [round, left] = [0, count];
  for (;;) {
    for (const value of fc.sample(plan, { seed: seed * 7919 + round, numRuns: 20, unbiased: true })) {
      for (const event of play(value, round++, padding)) {
        if (left-- <= 0) return;
        yield event;
      }
    }
  }
}
