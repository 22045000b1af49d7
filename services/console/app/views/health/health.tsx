import type { VNode } from 'preact';
import { sum } from '../../../../../lib/collections.js';
import { useResource } from '../../api/resource.js';
import type { Consumer, Source } from '../../api/types.js';
import { compact, counted, number } from '../../format.js';
import { withQuery } from '../../paths.js';
import { State } from '../../ui/badge.js';
import { Icon } from '../../ui/icon.js';
import { Card, Page } from '../../ui/layout.js';
import { Loaded, Notice } from '../../ui/states.js';
import { Count, Table, type Column } from '../../ui/table.js';
import { Ago } from '../../ui/time.js';
import { Steps } from '../sources/steps.js';
import { isFailing } from '../subscriptions/condition.js';
import { RemedyButton } from '../subscriptions/remedy.js';
import { loadOverview, type Overview } from './overview.js';
import { problemsIn, type Problem } from './problems.js';
import { RangeTabs, Traffic } from './traffic.js';

const consumerColumns: Column<Consumer>[] = [
  {
    heading: 'Consumer',
    kind: 'main',
    cell: ({ name }) => (
      <a class="row-link" href="/projections">
        {name}
      </a>
    ),
  },
  { heading: 'State', cell: ({ state }) => <State of={state} /> },
  { heading: 'Lag', kind: 'number', cell: ({ lag }) => <Count of={lag} /> },
];

const sourceColumns: Column<Source>[] = [
  {
    heading: 'Source',
    kind: 'main',
    cell: ({ name }) => (
      <a class="row-link" href={withQuery('/events', { source: name })}>
        {name}
      </a>
    ),
  },
  { heading: 'Kind', kind: 'extra', cell: ({ kind }) => <span class="muted">{kind}</span> },
  { heading: 'Last event', kind: 'number', cell: ({ last_event_at }) => <Ago time={last_event_at} /> },
];

function Problems({ problems }: { problems: Problem[] }): VNode {
  return (
    <Card title="Needs attention">
      <ul class="problems">
        {problems.map(({ tone, title, detail, href, subscription }) => (
          <li key={subscription?.id ?? title + detail} class={tone}>
            <Icon name={tone} />
            <div>
              <a class="row-link" href={href}>
                {title}
              </a>
              <p>{detail}</p>
            </div>
            {subscription && <RemedyButton subscription={subscription} />}
            <Icon name="right" />
          </li>
        ))}
      </ul>
    </Card>
  );
}

function Figures({
  overview: { consumers, subscriptions, uploads, lastHour },
}: {
  overview: Overview;
}): VNode {
  const events = sum(lastHour.sources.flatMap((source) => source.events));
  const lag = Math.max(0, ...consumers.map((consumer) => consumer.lag));
  const stuckIn = uploads.find(({ stuck }) => stuck > 0)?.source;
  const figures = [
    { label: 'Events', value: events, note: 'in the last hour', href: '/events' },
    {
      label: 'Largest lag',
      value: lag,
      note: `of ${counted(consumers.length, 'consumer')}`,
      href: '/projections',
    },
    {
      label: 'Unhealthy subscriptions',
      value: subscriptions.filter(({ healthy }) => !healthy).length,
      note: `of ${number(subscriptions.length)}`,
      href: '/subscriptions',
      tone: subscriptions.some(isFailing) ? 'bad' : 'warn',
    },
    {
      label: 'Dead letters',
      value: sum(consumers.map((each) => each.dead_letters)),
      note: 'in all consumers',
      href: '/dead-letters',
      tone: 'warn',
    },
    {
      label: 'Stuck uploads',
      value: sum(uploads.map(({ stuck }) => stuck)),
      note: `of ${number(sum(uploads.map(({ pending }) => pending)))} pending`,
      href: withQuery('/uploads', { source: stuckIn, state: 'stuck' }),
      tone: 'warn',
    },
  ];
  return (
    <div class="figures">
      {figures.map(({ label, value, note, href, tone }) => (
        <a key={label} class="card" href={href}>
          <span>{label}</span>{' '}
          <b class={value > 0 ? tone : undefined}>{value < 1e6 ? number(value) : compact(value)}</b> {note}
        </a>
      ))}
    </div>
  );
}

function Body({ overview, isStale }: { overview: Overview; isStale: boolean }): VNode {
  const problems = problemsIn(overview);
  const verdict =
    problems.length > 0 ? (
      <Problems problems={problems} />
    ) : (
      !overview.isEmpty &&
      !isStale && (
        <Notice tone="ok" title="Everything is healthy">
          Every consumer is running, and nothing is failing, stuck or being rejected.
        </Notice>
      )
    );
  return (
    <>
      {verdict}
      {overview.isEmpty ? (
        <Steps sources={overview.sources} />
      ) : (
        <>
          <Figures overview={overview} />
          <Traffic lastHour={overview.lastHour} />
          <div class="columns">
            <Card title="Consumers">
              <Table columns={consumerColumns} rows={overview.consumers} keyOf={({ name }) => name} />
            </Card>
            <Card title="Sources">
              <Table columns={sourceColumns} rows={overview.sources} keyOf={({ name }) => name} />
            </Card>
          </div>
        </>
      )}
    </>
  );
}

export function HealthView(): VNode {
  const overview = useResource('overview', { load: loadOverview });
  const isNew = overview.data?.isEmpty ?? false;
  return (
    <Page
      title={isNew ? 'Welcome to hooklog' : 'Health'}
      about={
        isNew
          ? 'No event has arrived yet. This page turns into your dashboard when one does.'
          : 'Sources, consumers and subscribers, as they are now.'
      }
      actions={overview.data && !isNew && <RangeTabs />}
    >
      <Loaded from={overview}>
        {(data) => <Body overview={data} isStale={overview.error !== undefined} />}
      </Loaded>
    </Page>
  );
}
