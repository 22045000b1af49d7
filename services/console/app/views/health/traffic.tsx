import type { VNode } from 'preact';
import { sum } from '../../../../../lib/collections.js';
import { useResource } from '../../api/resource.js';
import type { Activity } from '../../api/types.js';
import { number } from '../../format.js';
import { withQuery } from '../../paths.js';
import { Chart } from '../../ui/chart.js';
import { Tabs, useFilters } from '../../ui/form.js';
import { Card } from '../../ui/layout.js';
import { Loaded } from '../../ui/states.js';

/** A step that has only just begun would make a spike of one event. */
const SHORTEST_SECONDS = 15;

const RANGES = [
  { value: undefined, label: '1 hour' },
  { value: '6h', label: '6 hours' },
  { value: '24h', label: '24 hours' },
  { value: '7d', label: '7 days' },
];

function Charts({ activity: { since, until, step_seconds, sources } }: { activity: Activity }): VNode {
  const times = (sources[0]?.events ?? []).map((_, step) => Date.parse(since) / 1000 + step * step_seconds);
  const secondsIn = (step: number): number =>
    Math.min(step_seconds, Math.max(SHORTEST_SECONDS, Date.parse(until) / 1000 - (times[step] ?? 0)));
  const summary = (counts: number[]): string => `${number(sum(counts))} in all`;
  const rates = sources.map(({ name, events }) => ({
    name,
    values: events.map((count, step) => count / secondsIn(step)),
    summary: summary(events),
  }));
  const rejections = sources.map(({ name, rejections }) => ({
    name,
    values: rejections,
    summary: summary(rejections),
  }));
  return (
    <div class="columns">
      <Card title="Events a second">
        <Chart label="Events a second, by source, over time" times={times} series={rates} />
      </Card>
      <Card title="Rejected requests" aside={<a href="/quarantine">Quarantine</a>}>
        <Chart label="Rejected requests, by source, over time" times={times} series={rejections} bars />
      </Card>
    </div>
  );
}

export function RangeTabs(): VNode {
  return <Tabs name="range" label="Time range of the charts" choices={RANGES} />;
}

export function Traffic({ lastHour }: { lastHour: Activity }): VNode {
  const [{ range }] = useFilters();
  const longer = useResource<Activity>(range ? withQuery('/activity', { range }) : null, { everyMs: 30_000 });
  return (
    <Loaded from={range ? longer : { data: lastHour }}>{(activity) => <Charts activity={activity} />}</Loaded>
  );
}
