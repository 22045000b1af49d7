import type { VNode } from 'preact';
import { usePages, useResource } from '../../api/resource.js';
import type { Copy, EventDelivery, EventDetail } from '../../api/types.js';
import { bytes, number } from '../../format.js';
import { path, withQuery } from '../../paths.js';
import { Badge } from '../../ui/badge.js';
import { Copyable } from '../../ui/copy.js';
import { useFilters } from '../../ui/form.js';
import { Card, Facts, Page } from '../../ui/layout.js';
import { Loaded } from '../../ui/states.js';
import { Pager, Table, type Column } from '../../ui/table.js';
import { Moment } from '../../ui/time.js';
import { DeliveryRow } from '../subscriptions/delivery.js';
import { Body } from './body.js';
import { Duplicates } from './columns.js';

/** With no more deliveries than this, all their attempts are shown at once. */
const FEW = 5;

function Deliveries({ of }: { of: string }): VNode {
  const pages = usePages<EventDelivery>(`${of}/deliveries`);
  return (
    <Card title="Deliveries">
      <Loaded from={pages}>
        {({ items }) =>
          items.length === 0 ? (
            <p class="prose muted">
              None: no subscription asked for this event, or its deliveries have been pruned.
            </p>
          ) : (
            items.map((delivery) => (
              <DeliveryRow
                key={`${delivery.subscription_id} ${delivery.replay_id}`}
                subscriptionId={delivery.subscription_id}
                delivery={delivery}
                label={<b>{delivery.subscription_name}</b>}
                link={['Open the subscription', path`/subscriptions/${delivery.subscription_id}`]}
                open={items.length <= FEW}
              />
            ))
          )
        }
      </Loaded>
      <Pager pages={pages} />
    </Card>
  );
}

function Copies({ event }: { event: EventDetail }): VNode {
  const [, linkTo] = useFilters();
  const columns: Column<Copy>[] = [
    {
      heading: 'Copy',
      kind: 'main',
      cell: ({ copy }) => (
        <a class="row-link" href={linkTo({ copy: copy || null })}>
          {copy === 0 ? 'First, the one that counts' : `Duplicate ${copy}`}
        </a>
      ),
    },
    {
      heading: 'Body',
      cell: ({ copy, body_differs }) =>
        copy > 0 && (body_differs ? <Badge tone="warn">Differs</Badge> : 'Same'),
    },
    { heading: 'Via', cell: ({ via }) => via },
    { heading: 'Received', kind: 'number', cell: ({ received_at }) => <Moment time={received_at} /> },
  ];
  const cut = event.duplicates > event.copies.length;
  return (
    <Card
      title="Duplicates"
      aside={
        cut && (
          <span class="muted">
            The first {event.copies.length} of {number(event.duplicates)}
          </span>
        )
      }
    >
      <Table
        columns={columns}
        rows={[{ ...event, copy: 0, body_differs: false }, ...event.copies]}
        keyOf={({ copy }) => copy}
      />
    </Card>
  );
}

export function EventView({ params: { source, id } }: { params: { source: string; id: string } }): VNode {
  const route = path`/events/${source}/${id}`;
  const found = useResource<EventDetail>(route);
  const [{ copy }] = useFilters();
  return (
    <Page
      title={found.data?.type || 'Event'}
      parent={['Events', '/events']}
      badge={found.data && <Duplicates event={found.data} />}
    >
      <Loaded from={found}>
        {(event) => (
          <>
            <Card>
              <Facts
                of={{
                  'Event id': <Copyable text={id} label="the event id" />,
                  Source: source,
                  Received: <Moment time={event.received_at} />,
                  Via: event.via,
                  Key: (
                    <a href={withQuery('/events', { source, key: event.key })}>
                      <code>{event.key}</code>
                    </a>
                  ),
                  Subjects: event.subjects.length > 0 && <code>{event.subjects.join(', ')}</code>,
                  Size: bytes(event.size),
                  Position: `Partition ${event.partition}, offset ${event.offset}`,
                }}
              />
            </Card>
            <Deliveries of={route} />
            {event.duplicates > 0 && <Copies event={event} />}
            <Body
              path={withQuery(`${route}/body`, {
                copy,
                inflated: event.headers?.['content-encoding'] && 'true',
              })}
              title={copy ? `Body of duplicate ${copy}` : 'Body'}
            />
            {Object.keys(event.headers ?? {}).length > 0 && (
              <Card title="Headers">
                <pre class="code" tabIndex={0}>
                  {Object.entries(event.headers ?? {}).map(([name, value]) => (
                    <div key={name}>
                      <span class="name">{name}:</span> {value}
                    </div>
                  ))}
                </pre>
              </Card>
            )}
          </>
        )}
      </Loaded>
    </Page>
  );
}
