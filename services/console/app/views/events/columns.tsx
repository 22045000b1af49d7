import type { VNode } from 'preact';
import type { LoggedEvent } from '../../api/types.js';
import { bytes, counted } from '../../format.js';
import { path } from '../../paths.js';
import { Badge } from '../../ui/badge.js';
import type { Column } from '../../ui/table.js';
import { Moment } from '../../ui/time.js';

export function Duplicates({ event: { duplicates, conflicts } }: { event: LoggedEvent }): VNode | null {
  if (conflicts > 0) return <Badge tone="warn">{counted(conflicts, 'conflict')}</Badge>;
  return duplicates > 0 ? <Badge tone="quiet">{counted(duplicates, 'duplicate')}</Badge> : null;
}

export function keyOf({ partition, offset }: LoggedEvent): string {
  return `${partition} ${offset}`;
}

export const columns: Column<LoggedEvent>[] = [
  {
    heading: 'Received',
    cell: ({ received_at }) => (
      <span class="muted">
        <Moment time={received_at} />
      </span>
    ),
  },
  {
    heading: 'Event',
    kind: 'main',
    cell: ({ source, id, type }) => (
      <a class="row-link event" href={path`/events/${source}/${id}`}>
        <span class="clipped">{type || 'No type'}</span> <code>{id}</code>
      </a>
    ),
  },
  { heading: 'Copies', kind: 'buttons', cell: (event) => <Duplicates event={event} /> },
  { heading: 'Source', cell: ({ source }) => source },
  { heading: 'Key', kind: 'extra', cell: ({ key }) => <code class="clipped muted">{key}</code> },
  { heading: 'Size', kind: 'number extra', cell: ({ size }) => <span class="muted">{bytes(size)}</span> },
];
