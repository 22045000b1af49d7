import fc from 'fast-check';
import { created, deleted, failed, minute, ready, upload, type NotesEvent } from '../support/events.js';

const rolls = fc.record({
  parts: fc.integer({ min: 1, max: 5 }),
  fails: fc.nat(7),
  retried: fc.boolean(),
  deletes: fc.nat(20),
  starts: fc.nat(60),
});

/** Uploads and single saves in the order of their times, with failures, retries and deletions. */
export function seededHistory(seed: number, uploads: number): NotesEvent[] {
  const events = fc.sample(rolls, { seed, numRuns: uploads, unbiased: true }).flatMap((roll, n) => {
    const [group, first] = [`upload-${n}`, 10 * n];
    const at = (minutes: number) => ({ timestamp: minute(roll.starts + minutes) });
    const parts = upload(group, first, roll.parts).map(({ body }) => created(body.data, at(0)));
    const ids = parts.map(({ body }) => body.data.id);
    const items = parts.map(({ body: { data } }) => ({ id: data.id, title: data.title! }));
    const failing = items.filter(({ id }) => id === first + roll.fails);
    return [
      ...parts,
      created({ id: first + 9 }, at(0)),
      ready(
        group,
        items.filter((item) => !failing.includes(item)),
        at(10),
      ),
      ...failing.map((item) => failed(group, [item], at(10))),
      ...(roll.retried ? failing : []).map((item) => ready(group, [item], at(25))),
      ...[...ids, first + 9].filter((id) => id === first + roll.deletes).map((id) => deleted([id], at(40))),
    ];
  });
  return events.sort((a, b) => a.body.timestamp.localeCompare(b.body.timestamp));
}
