import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { useAction } from '../../api/action.js';
import { post, request } from '../../api/client.js';
import { usePages, useResource } from '../../api/resource.js';
import type { RejectedRequest, Retried, Status } from '../../api/types.js';
import { bytes, counted, number } from '../../format.js';
import { withQuery } from '../../paths.js';
import { Dialog } from '../../ui/dialog.js';
import { Tabs, useFilters } from '../../ui/form.js';
import { Card, Page } from '../../ui/layout.js';
import { Empty, Failure, Notice } from '../../ui/states.js';
import { PagedTable, type Column } from '../../ui/table.js';
import { Moment } from '../../ui/time.js';
import { toast } from '../../ui/toast.js';

const columns: Column<RejectedRequest>[] = [
  {
    heading: 'Received',
    cell: ({ received_at }) => (
      <span class="muted">
        <Moment time={received_at} />
      </span>
    ),
  },
  { heading: 'Claimed type', cell: ({ type }) => <b class="clipped">{type}</b> },
  { heading: 'Claimed id', kind: 'main', cell: ({ event_id }) => <code>{event_id}</code> },
  { heading: 'Source', cell: ({ source }) => source },
  { heading: 'Size', kind: 'number extra', cell: ({ size }) => <span class="muted">{bytes(size)}</span> },
];

function Outcome({ admitted, remaining }: Retried): VNode {
  return (
    <Notice
      tone={remaining === 0 ? 'ok' : 'warn'}
      title={`${counted(admitted, 'request')} admitted, ${number(remaining)} remaining`}
      urgent
    >
      {remaining > 0 &&
        'No secret that hooklog has verifies the rest: they are forged, or the new secret is not set yet.'}
    </Notice>
  );
}

export function QuarantineView(): VNode {
  const [{ source }] = useFilters();
  const pages = usePages<RejectedRequest>(withQuery('/rejected', { source }));
  const status = useResource<Status>('/status');
  const all = status.data?.rejected.sources ?? [];
  const shown = all.filter((each) => source === undefined || each.source === source);
  const only = shown.length === 1 ? shown[0] : undefined;
  const [retried, setRetried] = useState<Retried>();
  const [discarding, setDiscarding] = useState<typeof only>();
  const { busy, error, run } = useAction();

  const retry = (): void =>
    run(async () => setRetried(await post<Retried>(withQuery('/rejected/retry', { source }))));
  const actions = shown.length > 0 && (
    <>
      {only && (
        <button class="danger" onClick={() => setDiscarding(only)}>
          Discard
        </button>
      )}
      <button class="primary" aria-disabled={busy} onClick={retry}>
        Retry with today’s secrets
      </button>
    </>
  );
  const choices = all.map((each) => ({ value: each.source, label: each.source, count: each.waiting }));

  return (
    <Page
      title="Quarantine"
      about="Requests whose signature alone failed, kept for seven days. No consumer sees them until a secret verifies them."
      actions={actions}
    >
      <Failure error={error ?? (pages.error ? undefined : status.error)} />
      {retried && <Outcome {...retried} />}
      {shown
        .filter(({ dropped }) => dropped > 0)
        .map((each) => (
          <Notice
            key={each.source}
            tone="bad"
            title={`${counted(each.dropped, 'request')} to ${each.source} could not be kept`}
          >
            The quarantine was full or away. <code>hooklog catchup</code> asks a notes provider for what never
            arrived.
          </Notice>
        ))}
      {(all.length > 1 || source) && (
        <Tabs name="source" label="Source" choices={[{ value: undefined, label: 'All' }, ...choices]} />
      )}
      <Card>
        <PagedTable
          pages={pages}
          columns={columns}
          keyOf={(_request, place) => place}
          empty={
            <Empty icon="shield" title="Nothing is in quarantine">
              If a provider’s secret changes before hooklog has it, its events wait here.
            </Empty>
          }
        />
      </Card>
      {discarding && (
        <Dialog
          title={`Discard the quarantine of ${discarding.source}?`}
          verb="Discard"
          danger
          onClose={() => setDiscarding(undefined)}
          onSubmit={async () => {
            await request(withQuery('/rejected', { source: discarding.source }), { method: 'DELETE' });
            setRetried(undefined);
            toast('Discarded');
          }}
        >
          <p>
            {counted(discarding.waiting, 'request')} will be gone for good. If any is genuine, its provider
            may never send it again.
          </p>
        </Dialog>
      )}
    </Page>
  );
}
