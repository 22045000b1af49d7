import type { VNode } from 'preact';
import { usePages } from '../../api/resource.js';
import type { LoggedEvent } from '../../api/types.js';
import { withQuery, type Query } from '../../paths.js';
import { useFilters } from '../../ui/form.js';
import { Icon } from '../../ui/icon.js';
import { Card, Page } from '../../ui/layout.js';
import { Empty } from '../../ui/states.js';
import { PagedTable } from '../../ui/table.js';
import { columns, keyOf } from './columns.js';
import { Search } from './search.js';
import { LiveTail } from './tail.js';

function Found({ filter }: { filter: Query }): VNode {
  // Rows that move under the pointer are for the live tail.
  const pages = usePages<LoggedEvent>(withQuery('/events', filter), 0);
  const empty = Object.values(filter).some(Boolean) ? (
    <Empty icon="search" title="No event matches">
      Ids, types and keys must match whole. A request whose signature failed is in the{' '}
      <a href="/quarantine">quarantine</a>.
    </Empty>
  ) : (
    <Empty icon="list" title="No events yet">
      <a href="/sources">Connect a provider</a>, and its events appear here.
    </Empty>
  );
  return <PagedTable pages={pages} columns={columns} keyOf={keyOf} empty={empty} />;
}

export function EventsView(): VNode {
  const [{ id, source, type, key, since, until, live }, linkTo] = useFilters();
  const filter = { id, source, type, key };
  const actions = (
    <>
      {[id, source, type, key, since, until].some(Boolean) && (
        <a class="button" href={withQuery('/events', { live })}>
          Clear filters
        </a>
      )}
      <a
        class={live ? 'button live' : 'button'}
        href={linkTo({ live: live ? null : 1, since: null, until: null })}
      >
        {!live && <Icon name="pulse" />}
        {live ? 'Stop live tail' : 'Live tail'}
      </a>
    </>
  );
  return (
    <Page title="Events" about="Everything in the log, newest first." actions={actions}>
      <Search live={Boolean(live)} />
      <Card>{live ? <LiveTail filter={filter} /> : <Found filter={{ ...filter, since, until }} />}</Card>
    </Page>
  );
}
