import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { ROOT } from '../infra/build.js';
import { lacks, run } from '../infra/tools.js';
import { embedded, sharedDeployment } from '../support/backends.js';
import { created } from '../support/events.js';
import { ALLOW_LOOPBACK, Subscriber } from '../support/subscriber.js';
import { waitFor } from '../support/wait.js';

const RULES = join(ROOT, 'deploy/prometheus/alerts.yml');
const alerts: { alert: string; expr: string }[] = parse(readFileSync(RULES, 'utf8')).groups.flatMap(
  (group: any) => group.rules,
);
const dashboard = JSON.parse(readFileSync(join(ROOT, 'deploy/grafana/hooklog.json'), 'utf8'));
const panels: string[] = dashboard.panels.flatMap((panel: any) => panel.targets.map(({ expr }: any) => expr));
const queries = [...alerts.map(({ expr }) => expr), ...panels, dashboard.templating.list[1].query];
const manual = readFileSync(join(ROOT, 'docs/monitoring.md'), 'utf8');

const SELECTOR = /\b((?:hooklog|process|nodejs)_\w+)(?:\{([^}]*)\})?/g;
const ADDED_BY_PROMETHEUS = ['job', 'instance'];

describe('what a running hooklog reports', () => {
  const deployment = sharedDeployment(embedded, { env: { ...ALLOW_LOOPBACK, HOOKLOG_SINK_URL: 'lake' } });
  let scrape: string;
  const seriesOf = (name: string) => scrape.split('\n').filter((line) => line.split(/[{ ]/)[0] === name);

  beforeAll(async () => {
    const subscriber = await Subscriber.start();
    await deployment().api().post('/subscriptions', { name: 'team', source: 'notes', url: subscriber.url });
    const timestamp = new Date(Date.now() - 2 * 3_600_000).toISOString();
    await deployment()
      .sender()
      .send(
        created({ id: 1, group_id: 'old' }, { timestamp }),
        created({ id: 2, group_id: 'new' }, { timestamp: new Date().toISOString() }),
      );
    await deployment().api().caughtUp();
    scrape = await waitFor('a recorded attempt', async () => {
      const text = await deployment().instances[0]!.metrics();
      return /^hooklog_delivery_attempts_total\{result="delivered"\} 2/m.test(text) && text;
    });
    await subscriber.close();
  });

  test.each(queries)('has every metric, label and value in %s', (query) => {
    const selectors = [...query.matchAll(SELECTOR)];
    if (!query.startsWith('up{')) expect(selectors).not.toEqual([]);
    const groupedBy = [...query.matchAll(/by \(([^)]*)\)/g)].flatMap(([, labels]) => labels!.split(', '));
    for (const [, name, matchers = ''] of selectors) {
      expect(seriesOf(name!), name).not.toEqual([]);
      const series = seriesOf(name!).join('\n');
      for (const [, label, values] of matchers.matchAll(/(\w+)[=!]~?"([^"]*)"/g)) {
        if (ADDED_BY_PROMETHEUS.includes(label!)) continue;
        for (const value of values!.split('|')) expect(series).toContain(`${label}="${value}"`);
      }
    }
    const all = selectors.flatMap(([, name]) => seriesOf(name!)).join('\n');
    for (const label of groupedBy) expect(all).toContain(`${label}="`);
  });

  test('counts as stuck only the upload that has been pending for over an hour', () => {
    expect(seriesOf('hooklog_uploads_stuck')).toEqual(['hooklog_uploads_stuck{source="notes"} 1']);
  });

  test('is in the manual, as is every alert', () => {
    const names = [...scrape.matchAll(/^# TYPE hooklog_(\w+)/gm)].map(([, name]) => name!);
    const absent = [...names, ...alerts.map(({ alert }) => alert)].filter(
      (name) => !manual.includes(`\`${name}\``),
    );
    expect(absent).toEqual([]);
  });
});

describe.skipIf(lacks('promtool'))('by Prometheus itself', () => {
  async function promtool(command: string, document: object): Promise<string> {
    const folder = mkdtempSync(join(tmpdir(), 'hooklog-rules-'));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    writeFileSync(join(folder, 'input.yml'), stringify(document));
    const outcome = await run('promtool', [command, 'rules', join(folder, 'input.yml')]).catch(
      (error) => error,
    );
    return outcome.stdout + outcome.stderr;
  }

  test("the dashboard's queries are valid", async () => {
    const rules = panels.map((expr, n) => ({
      record: `panel${n}`,
      expr: expr.replaceAll('$__rate_interval', '1m'),
    }));
    expect(await promtool('check', { groups: [{ name: 'panels', rules }] })).toContain(
      `SUCCESS: ${panels.length} rules`,
    );
  });

  /** For each alert: a series, its values minute by minute when all is well, and when it is not. */
  const CASES: Record<string, [series: string, well: string, ill: string]> = {
    HooklogProcessDown: ['up{job="hooklog"}', '1x30', '0x30'],
    HooklogIngestErrors: ['hooklog_ingest_requests_total{outcome="unavailable"}', '3x30', '0+1x30'],
    HooklogRejections: ['hooklog_ingest_requests_total{outcome="stale"}', '0x30', '0x25 1x5'],
    HooklogSecretWrong: ['hooklog_quarantine_in_a_row', '1x30', '0+1x30'],
    HooklogConfigRefused: ['hooklog_config_valid', '1x30', '0x30'],
    HooklogQuarantineDropping: ['hooklog_quarantine_requests_total{outcome="over_size"}', '0x30', '0+1x30'],
    HooklogSourceSilent: ['hooklog_source_last_event_timestamp_seconds', '0x30', '-90000x30'],
    HooklogStateUnknown: ['hooklog_consumer_running', '1x30', '1x5'],
    HooklogConsumerStopped: ['hooklog_consumer_running', '1x30', '0x30'],
    HooklogGenerationHeld: ['hooklog_consumer_held', '0x25 1x5', '1x30'],
    HooklogConsumerLag: ['hooklog_consumer_lag', '500x30', '20000x30'],
    HooklogDeadLetters: ['hooklog_consumer_dead_letters', '2x30', '2x20 3x10'],
    HooklogUploadsStuck: ['hooklog_uploads_stuck', '0x30', '1x30'],
    HooklogSinkStalled: ['hooklog_sink_oldest_waiting_seconds', '50x30', '4000x30'],
    HooklogSubscriptionFailing: ['hooklog_subscription_failing', '0x25 1x5', '1x30'],
    HooklogSubscriptionDisabled: ['hooklog_subscriptions{status="failed"}', '0x30', '1x30'],
    HooklogEventsUndelivered: ['hooklog_subscription_undelivered', '3x20 0x10', '0x20 3x10'],
    HooklogKeysBlocked: ['hooklog_subscription_blocked_keys', '0x25 1x5', '1x30'],
  };

  test('each alert fires at its fault, and not without it', async () => {
    expect(Object.keys(CASES)).toEqual(alerts.map(({ alert }) => alert));
    const tests = Object.entries(CASES).flatMap(([name, [series, ...histories]]) =>
      histories.map((values, isIll) => ({
        name,
        interval: '1m',
        input_series: [{ series, values }],
        promql_expr_test: [
          {
            expr: `count(ALERTS{alertname="${name}", alertstate="firing"})`,
            eval_time: '30m',
            exp_samples: isIll ? [{ labels: '{}', value: 1 }] : [],
          },
        ],
      })),
    );
    expect(await promtool('test', { rule_files: [RULES], tests })).toContain('SUCCESS');
  });
});
