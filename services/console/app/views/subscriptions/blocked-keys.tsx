import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { usePages } from '../../api/resource.js';
import type { BlockedKey, Subscription } from '../../api/types.js';
import { counted, number, sentence } from '../../format.js';
import { path } from '../../paths.js';
import { Card } from '../../ui/layout.js';
import { PagedTable, type Column } from '../../ui/table.js';
import { Ago } from '../../ui/time.js';
import { RetryOne, SkipDialog } from './delivery-actions.js';

const POLL_MS = 2000;

function Cause({ head: { reason, attempts, next_attempt_at } }: { head: BlockedKey }): VNode {
  return (
    <>
      {sentence(reason ?? attempts.at(-1)?.error ?? 'it failed')}
      <small>
        {counted(attempts.length, 'attempt')} ·{' '}
        {next_attempt_at === null ? (
          'no retry is left'
        ) : (
          <>
            next <Ago time={next_attempt_at} />
          </>
        )}
      </small>
    </>
  );
}

function columns({ id, source }: Subscription, skip: (head: BlockedKey) => void): Column<BlockedKey>[] {
  return [
    {
      heading: 'Key',
      cell: ({ key }) => (
        <code class="clipped" title={key ?? undefined}>
          {key}
        </code>
      ),
    },
    {
      heading: 'Held up by',
      cell: ({ type, event_id }) => (
        <a href={path`/events/${source}/${event_id}`}>
          <span class="clipped">{type}</span>
          <small class="clipped">
            <code>{event_id}</code>
          </small>
        </a>
      ),
    },
    { heading: 'Why', kind: 'main wrap', cell: (head) => <Cause head={head} /> },
    { heading: 'Waiting', kind: 'number', cell: ({ waiting }) => number(waiting) },
    {
      heading: 'Actions',
      kind: 'choices',
      cell: (head) => (
        <>
          <RetryOne subscriptionId={id} delivery={head} label="Retry" />
          <button onClick={() => skip(head)}>Skip</button>
        </>
      ),
    },
  ];
}

/** The keys of an ordered subscription whose first event has failed. */
export function BlockedKeys({ subscription }: { subscription: Subscription }): VNode {
  const pages = usePages<BlockedKey>(path`/subscriptions/${subscription.id}/blocked-keys`, POLL_MS);
  const [skipping, setSkipping] = useState<BlockedKey>();
  return (
    <Card title="Blocked keys">
      <PagedTable
        pages={pages}
        columns={columns(subscription, setSkipping)}
        keyOf={({ event_id }) => event_id}
      />
      {skipping && (
        <SkipDialog
          subscriptionId={subscription.id}
          delivery={skipping}
          waiting={skipping.waiting}
          onClose={() => setSkipping(undefined)}
        />
      )}
    </Card>
  );
}
