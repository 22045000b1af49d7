import { expect, test } from 'vitest';
import { ownDeployment, scaledOut } from '../support/backends.js';
import { created } from '../support/events.js';

interface Tail {
  items: { id: string; partition: number }[];
  next_cursor: string;
  has_more: boolean;
}

test.skipIf(scaledOut.skip)(
  'the tail takes a long backlog from few partitions a page, and from all in turn',
  async () => {
    const deployment = ownDeployment(scaledOut);
    await deployment.start();
    const events = Array.from({ length: 600 }, (_, id) => created({ id, group_id: `upload ${id % 100}` }));
    await deployment.sender().deliver(events, { concurrency: 32 });
    await deployment.api().caughtUp();

    const pages: Tail['items'][] = [];
    for (let cursor: string | undefined, more = true; more;) {
      const tail: Tail = await deployment.api().get('/events/tail', { from: 'beginning', limit: 4, cursor });
      pages.push(tail.items);
      [cursor, more] = [tail.next_cursor, tail.has_more];
    }
    const partitionsIn = (some: Tail['items'][]) =>
      new Set(some.flat().map(({ partition }) => partition)).size;
    expect(
      pages
        .flat()
        .map(({ id }) => id)
        .sort(),
    ).toEqual(events.map(({ id }) => id).sort());
    expect(Math.max(...pages.slice(0, 20).map((page) => partitionsIn([page])))).toBeLessThanOrEqual(2);
    expect(partitionsIn(pages.slice(0, 12))).toBe(12);
  },
);
