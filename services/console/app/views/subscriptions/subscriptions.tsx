import type { VNode } from 'preact';
import { useLocation } from 'preact-iso';
import { useState } from 'preact/hooks';
import { useResource, wholeList } from '../../api/resource.js';
import type { Created, List, Subscription } from '../../api/types.js';
import { path } from '../../paths.js';
import { State } from '../../ui/badge.js';
import { Icon } from '../../ui/icon.js';
import { Card, Page } from '../../ui/layout.js';
import { Empty, Loaded } from '../../ui/states.js';
import { Count, Table, type Column } from '../../ui/table.js';
import { Ago } from '../../ui/time.js';
import { conditionOf, CONDITIONS, diagnose } from './condition.js';
import { Destination } from './destination.js';
import { Creator } from './form/editor.js';
import { PullCommand } from './pulling.js';
import { RemedyButton } from './remedy.js';
import { Secrets } from './secrets.js';

function Summary({ subscription }: { subscription: Subscription }): VNode {
  const diagnosis = diagnose(subscription);
  return (
    <>
      <a class="row-link" href={path`/subscriptions/${subscription.id}`}>
        {subscription.name}
      </a>
      <small>
        <Destination of={subscription} />
        {subscription.config_file === 'declared' && ' · declared in hooklog.yaml'}
      </small>
      {diagnosis && (
        <small class={`trouble ${diagnosis.tone}`}>
          {diagnosis.title}
          {diagnosis.error && `. Last error: ${diagnosis.error}`}
        </small>
      )}
    </>
  );
}

const columns: Column<Subscription>[] = [
  { heading: 'Subscription', kind: 'main', cell: (each) => <Summary subscription={each} /> },
  { heading: 'State', cell: (each) => <State of={conditionOf(each)} /> },
  { heading: 'Source', cell: ({ source }) => source },
  {
    heading: 'Undelivered',
    kind: 'number',
    cell: ({ undelivered }) => <Count of={undelivered} tone="bad" />,
  },
  { heading: 'Backlog', kind: 'number', cell: ({ backlog }) => <Count of={backlog} /> },
  {
    heading: 'Last success',
    kind: 'number extra',
    cell: ({ last_success_at }) => <Ago time={last_success_at} />,
  },
  { heading: 'Actions', kind: 'choices', cell: (each) => <RemedyButton subscription={each} /> },
];

function worstFirst(a: Subscription, b: Subscription): number {
  return (
    CONDITIONS.indexOf(conditionOf(a)) - CONDITIONS.indexOf(conditionOf(b)) || a.name.localeCompare(b.name)
  );
}

export function SubscriptionsView(): VNode {
  const location = useLocation();
  const subscriptions = useResource<List<Subscription>>('/subscriptions', { load: wholeList });
  const [creating, setCreating] = useState(false);
  const [created, setCreated] = useState<Created>();

  const create = (
    <button class="primary" onClick={() => setCreating(true)}>
      <Icon name="plus" />
      New subscription
    </button>
  );
  return (
    <Page
      title="Subscriptions"
      about="Who receives each source’s events. Those in trouble come first."
      actions={create}
    >
      <Card>
        <Loaded from={subscriptions}>
          {({ items }) => (
            <Table
              columns={columns}
              rows={items.toSorted(worstFirst)}
              keyOf={({ id }) => id}
              empty={
                <Empty icon="send" title="No subscriptions yet">
                  A subscriber receives a source’s events just as its provider would send them, from now or
                  from any time in the past.
                </Empty>
              }
            />
          )}
        </Loaded>
      </Card>
      {creating && !created && <Creator onCreated={setCreated} onClose={() => setCreating(false)} />}
      {created && (
        <Secrets
          secret={created.secret}
          token={created.token}
          onClose={() => location.route(path`/subscriptions/${created.id}`)}
        >
          {created.type === 'pull' && <PullCommand id={created.id} token={created.token} />}
        </Secrets>
      )}
    </Page>
  );
}
