import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { post } from '../../api/client.js';
import { useResource, wholeList } from '../../api/resource.js';
import type { List, Replay } from '../../api/types.js';
import { moment, number, sentence } from '../../format.js';
import { path } from '../../paths.js';
import { Badge } from '../../ui/badge.js';
import { Dialog } from '../../ui/dialog.js';
import { Card, Progress } from '../../ui/layout.js';
import { Failure } from '../../ui/states.js';
import { Count, Table, type Column } from '../../ui/table.js';
import { Ago } from '../../ui/time.js';
import { obstacleOf, shareDelivered, stateOf } from './replay-state.js';
import { ruleText } from './rules.js';

const POLL_MS = 1000;
const FINISHED_SHOWN = 3;

function describe({ since, until, events, only_failed, event_id }: Replay): string {
  if (event_id !== null) return 'One event, sent again';
  const what = only_failed ? 'Undelivered events' : 'Everything';
  const limits = [
    events && `of ${events.map(ruleText).join(', ')}`,
    since && `since ${moment(since)}`,
    until && `until ${moment(until)}`,
  ];
  return [what, ...limits].filter(Boolean).join(' ');
}

function columns(cancel: (replay: Replay) => void): Column<Replay>[] {
  return [
    {
      heading: 'Replay',
      kind: 'main wrap',
      cell: (replay) => (
        <>
          <b>{describe(replay)}</b>
          <small>{sentence(obstacleOf(replay) ?? '') || <code>{replay.event_id ?? replay.id}</code>}</small>
        </>
      ),
    },
    {
      heading: 'State',
      cell: (replay) => <Badge tone={stateOf(replay).tone}>{stateOf(replay).label}</Badge>,
    },
    {
      heading: 'Progress',
      cell: (replay) =>
        replay.state !== 'cancelled' && <Progress label="Replay" done={shareDelivered(replay)} total={1} />,
    },
    { heading: 'Pending', kind: 'number', cell: ({ waiting, retrying }) => number(waiting + retrying) },
    { heading: 'Delivered', kind: 'number', cell: ({ delivered }) => number(delivered) },
    { heading: 'Failed', kind: 'number', cell: ({ failed }) => <Count of={failed} tone="bad" /> },
    { heading: 'Skipped', kind: 'number extra', cell: ({ skipped }) => <Count of={skipped} /> },
    { heading: 'Begun', kind: 'number extra', cell: ({ created_at }) => <Ago time={created_at} /> },
    {
      heading: 'Actions',
      kind: 'buttons',
      cell: (replay) => replay.state === 'running' && <button onClick={() => cancel(replay)}>Stop</button>,
    },
  ];
}

/** Those under way, and the latest others. */
export function Replays({
  subscriptionId,
  onStop,
}: {
  subscriptionId: string;
  onStop: () => void;
}): VNode | null {
  const route = path`/subscriptions/${subscriptionId}/replays`;
  const { data, error } = useResource<List<Replay>>(route, {
    everyMs: POLL_MS,
    load: (list) => wholeList(list, 1),
  });
  const [stopping, setStopping] = useState<Replay>();
  const rows =
    data?.items.filter(
      ({ state, retrying }, n) => state === 'running' || retrying > 0 || n < FINISHED_SHOWN,
    ) ?? [];
  if (rows.length === 0 && !error) return null;
  return (
    <Card title="Replays">
      <Failure error={error} />
      {rows.length > 0 && <Table columns={columns(setStopping)} rows={rows} keyOf={({ id }) => id} />}
      {stopping && (
        <Dialog
          title="Stop this replay?"
          verb="Stop the replay"
          danger
          onClose={() => setStopping(undefined)}
          onSubmit={() => post(route + path`/${stopping.id}/cancel`).then(onStop)}
        >
          <p>What it has not sent yet is dropped. Live deliveries go on.</p>
        </Dialog>
      )}
    </Card>
  );
}
