import type { VNode } from 'preact';
import { useLocation } from 'preact-iso';
import { usePages } from '../../api/resource.js';
import type { Delivery, Subscription } from '../../api/types.js';
import { sentence } from '../../format.js';
import { path, withQuery } from '../../paths.js';
import { Field, instantOf, localOf, submitted, Tabs, textOf, useFilters } from '../../ui/form.js';
import { Card } from '../../ui/layout.js';
import { Empty, Loaded } from '../../ui/states.js';
import { Pager } from '../../ui/table.js';
import { DeliveryRow } from './delivery.js';

const POLL_MS = 2000;

/** The API's statuses, and `undelivered`: the failed deliveries whose event the subscriber still lacks. */
const STATUSES = [
  { value: undefined, label: 'All' },
  ...['undelivered', 'pending', 'failed', 'skipped', 'delivered'].map((value) => ({
    value,
    label: sentence(value),
  })),
];

function Search(): VNode {
  const location = useLocation();
  const [{ event_id, since, until }, linkTo] = useFilters();
  const search = (form: FormData): void =>
    location.route(
      linkTo({
        event_id: textOf(form, 'event_id'),
        since: instantOf(textOf(form, 'since')),
        until: instantOf(textOf(form, 'until')),
      }),
    );
  // Each field's key has it take the URL's value again, as after Back or Clear.
  return (
    <form class="search padded" role="search" onSubmit={submitted(search)}>
      <Field label="Event id">
        <input key={event_id} type="search" name="event_id" defaultValue={event_id} />
      </Field>
      <Field label="Queued from">
        <input key={since} type="datetime-local" name="since" defaultValue={localOf(since)} />
      </Field>
      <Field label="Queued before">
        <input key={until} type="datetime-local" name="until" defaultValue={localOf(until)} />
      </Field>
      <button>Search</button>
      {(event_id ?? since ?? until) && (
        <a
          class="button"
          href={linkTo({ event_id: null, since: null, until: null })}
          onClick={({ currentTarget }) => currentTarget.closest('form')?.reset()}
        >
          Clear
        </a>
      )}
    </form>
  );
}

function emptyTitle({ status, event_id, since, until }: Record<string, string | undefined>): string {
  if (since && until && Date.parse(since) >= Date.parse(until)) return 'The range ends before it begins';
  if (event_id ?? since ?? until) return 'No delivery matches';
  return status ? `No delivery is ${status}` : 'No deliveries yet';
}

export function DeliveryLog({ subscription: { id, source } }: { subscription: Subscription }): VNode {
  const [filters] = useFilters();
  const { status, event_id, since, until } = filters;
  const byStatus = status === 'undelivered' ? { undelivered: true } : { status };
  const pages = usePages<Delivery>(
    withQuery(path`/subscriptions/${id}/deliveries`, {
      ...byStatus,
      event_id,
      since,
      until,
      order: 'newest',
    }),
    POLL_MS,
  );
  return (
    <Card
      title="Deliveries"
      aside={<Tabs name="status" label="Status of the deliveries" choices={STATUSES} />}
    >
      <Search />
      <Loaded from={pages}>
        {({ items }) =>
          items.length === 0 ? (
            <Empty icon="send" title={emptyTitle(filters)} />
          ) : (
            items.map((delivery) => (
              <DeliveryRow
                key={`${delivery.event_id} ${delivery.replay_id}`}
                subscriptionId={id}
                delivery={delivery}
                label={
                  <>
                    <b>{delivery.type}</b> <code>{delivery.event_id}</code>
                  </>
                }
                link={['Open the event', path`/events/${source}/${delivery.event_id}`]}
              />
            ))
          )
        }
      </Loaded>
      <Pager pages={pages} />
    </Card>
  );
}
