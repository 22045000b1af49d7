import type { VNode } from 'preact';
import { useResource } from '../../api/resource.js';
import type { List, Source } from '../../api/types.js';
import { withQuery } from '../../paths.js';
import { Copyable } from '../../ui/copy.js';
import { Card, Page } from '../../ui/layout.js';
import { Loaded } from '../../ui/states.js';
import { Table, type Column } from '../../ui/table.js';
import { Ago } from '../../ui/time.js';
import { Steps, urlOf } from './steps.js';

const columns: Column<Source>[] = [
  { heading: 'Source', cell: ({ name }) => <a href={withQuery('/events', { source: name })}>{name}</a> },
  { heading: 'Kind', kind: 'extra', cell: ({ kind }) => kind },
  {
    heading: 'URL',
    kind: 'main wrap',
    cell: (source) => <Copyable text={urlOf(source)} label={`the URL of ${source.name}`} />,
  },
  { heading: 'Last event', kind: 'number', cell: ({ last_event_at }) => <Ago time={last_event_at} /> },
];

export function SourcesView(): VNode {
  const sources = useResource<List<Source>>('/sources');
  return (
    <Page
      title="Sources"
      about="Where providers send their webhooks. Sources are declared in hooklog’s settings."
    >
      <Loaded from={sources}>
        {({ items }) => {
          const unheard = items.filter(({ last_event_at }) => last_event_at === null);
          return (
            <>
              {items.length > 0 && (
                <Card>
                  <Table columns={columns} rows={items} keyOf={({ name }) => name} />
                </Card>
              )}
              {(unheard.length > 0 || items.length === 0) && <Steps sources={unheard} />}
            </>
          );
        }}
      </Loaded>
    </Page>
  );
}
