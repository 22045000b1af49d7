import { expect, test } from 'vitest';
import { ownDeployment, scaledOut } from '../support/backends.js';
import { created } from '../support/events.js';

interface Tail {
  items: { id: string; key: string }[];
  next_cursor: string;
  has_more: boolean;
}

test.skipIf(scaledOut.skip)(
  'long backlogs take turns in the tail, and hold up no quiet partition',
  async () => {
    const deployment = ownDeployment(scaledOut);
    await deployment.start();
    const busy = Array.from({ length: 300 }, (_, id) => created({ id, group_id: 'abc'[id % 3] }));
    const quiet = created({ id: 1000, group_id: 'quiet' });
    await deployment.sender().deliver([...busy, quiet], { concurrency: 32 });
    await deployment.api().caughtUp();

    const pages: Tail['items'][] = [];
    for (let cursor: string | undefined, more = true; more;) {
      const tail: Tail = await deployment.api().get('/events/tail', { from: 'beginning', limit: 4, cursor });
      pages.push(tail.items);
      [cursor, more] = [tail.next_cursor, tail.has_more];
    }
    const idsOf = (events: { id: string }[]) => events.map(({ id }) => id).sort();
    expect(idsOf(pages.flat())).toEqual(idsOf([...busy, quiet]));
    const keys = pages.slice(0, 6).map((page) => [...new Set(page.map(({ key }) => key))].sort().join());
    const [first, second, third] = keys.slice(3);
    expect([first, second, third].sort()).toEqual(['a', 'b', 'c']);
    expect(keys.slice(0, 3)).toEqual([`${first},quiet`, second, third]);
  },
);
