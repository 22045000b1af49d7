import type { VNode } from 'preact';
import { useMemo } from 'preact/hooks';
import { call } from '../../api/client.js';
import { useResource } from '../../api/resource.js';
import type { List, LoggedEvent, Tail } from '../../api/types.js';
import { withQuery, type Query } from '../../paths.js';
import { Empty, Loaded, Notice } from '../../ui/states.js';
import { Table } from '../../ui/table.js';
import { columns, keyOf } from './columns.js';

const POLL_MS = 1000;
const SHOWN = 100;

interface Followed {
  events: LoggedEvent[];
  /** More came than a person can read, so it jumped to the newest. */
  skipped: boolean;
}

/** Each call gives the newest events, in the order in which they reached the log. */
function follower(filter: Query): () => Promise<Followed> {
  let cursor: string | undefined;
  let events: LoggedEvent[] = [];
  return async () => {
    const tail = cursor && (await call<Tail>(withQuery('/events/tail', { ...filter, cursor, limit: 1000 })));
    const skipped = Boolean(tail && tail.has_more);
    if (tail && !skipped) {
      cursor = tail.next_cursor;
      const known = new Set(events.map(keyOf));
      const fresh = tail.items.filter((event) => !known.has(keyOf(event)));
      events = [...fresh.reverse(), ...events].slice(0, SHOWN);
    } else {
      // The position comes first, so that nothing falls between the two reads.
      const { next_cursor } = await call<Tail>(withQuery('/events/tail', filter));
      events = (await call<List<LoggedEvent>>(withQuery('/events', { ...filter, limit: SHOWN }))).items;
      cursor = next_cursor;
    }
    return { events, skipped };
  };
}

export function LiveTail({ filter }: { filter: Query }): VNode {
  const name = withQuery('tail', filter);
  const load = useMemo(() => follower(filter), [name]);
  return (
    <Loaded from={useResource(name, { load, everyMs: POLL_MS })}>
      {({ events, skipped }) => (
        <>
          <Table
            columns={columns}
            rows={events}
            keyOf={keyOf}
            empty={
              <Empty icon="pulse" title="Listening">
                Events appear here as they arrive.
              </Empty>
            }
          />
          {skipped && (
            <Notice
              tone="warn"
              title="Events come faster than they can be shown, so these are only the newest"
            />
          )}
        </>
      )}
    </Loaded>
  );
}
