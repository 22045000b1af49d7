import { Type, type Static } from '@sinclair/typebox';
import { within } from '../../../lib/async/deadline.js';
import { clock } from '../../../lib/clock.js';
import { groupBy, sum } from '../../../lib/collections.js';
import { eventsOverTime } from '../../../lib/consumer/activity.js';
import { RequestError } from '../../../lib/errors.js';
import { describeProvider } from '../../../lib/providers/describe.js';
import { isProviderKind, providerKinds } from '../../../lib/providers/registry.js';
import { pageOf } from '../../../lib/store/paging.js';
import { isoTime, MINUTE_MS } from '../../../lib/time.js';
import type { Api, ApiContext } from '../context.js';
import { recentRefusals, Refusal } from '../rejections.js';
import { listOf, nullable, oneOf, optionalPaging, Time } from '../shapes.js';

const RECENT_MS = 15 * MINUTE_MS;
const READ_MS = 2500;

const RANGES = {
  '1h': { stepMs: MINUTE_MS, steps: 60 },
  '6h': { stepMs: 5 * MINUTE_MS, steps: 72 },
  '24h': { stepMs: 20 * MINUTE_MS, steps: 72 },
  '7d': { stepMs: 120 * MINUTE_MS, steps: 84 },
};

const Source = Type.Object({
  name: Type.String(),
  kind: Type.String(),
  url: nullable(
    Type.String({ description: 'Null if HOOKLOG_PUBLIC_URL is not set and ingest runs in another process' }),
  ),
  last_event_at: nullable(Time),
});

const Provider = Type.Object({
  kind: Type.String(),
  title: Type.String(),
  setup: Type.Array(Type.String(), { description: 'What to do at the provider' }),
  signs_url: Type.Boolean(),
});

const SourceDetail = Type.Object({
  ...Source.properties,
  provider: nullable(Provider),
  secrets: nullable(
    Type.Integer({ description: "How many it accepts. Null if the API's process does not declare it" }),
  ),
  refusals: Type.Array(Refusal, { description: 'Those of the last hour' }),
  candidate_secrets: Type.Array(Type.Object({ secret: Type.String(), received_at: Time }), {
    description: 'What handshakes have offered, while the source has no secret. Anyone can offer one',
  }),
});

export type SourceDetail = Static<typeof SourceDetail>;

const Activity = Type.Object({
  since: Time,
  until: Type.String({ description: 'Now, within the last step' }),
  step_seconds: Type.Integer(),
  sources: Type.Array(
    Type.Object({
      name: Type.String(),
      events: Type.Array(Type.Integer(), { description: 'A count a step, without duplicates' }),
      rejections: Type.Array(Type.Integer(), { description: 'Rejected requests, a count a step' }),
      recent_causes: Type.Record(Type.String(), Type.Integer(), {
        description: 'The rejections of the last 15 minutes, by outcome',
      }),
    }),
  ),
});

interface Count {
  source: string;
  at: number;
  count: number;
}

function totalOf(counts: Count[]): number {
  return sum(counts.map(({ count }) => count));
}

export function sourceRoutes(api: Api, context: ApiContext): void {
  const { service, runtime, sources, quarantine } = context;
  const { config } = service;
  const tags = ['sources'];

  async function listSources(): Promise<Static<typeof Source>[]> {
    const base = config.publicUrl ?? api.ingestUrl();
    const urls = new Map(config.sources.map(({ name, publicUrl }) => [name, publicUrl]));
    return (await sources.list()).map((source) => ({
      ...source,
      url: urls.get(source.name) ?? (base === undefined ? null : `${base}/webhooks/${source.name}`),
    }));
  }

  api.get(
    '/sources',
    {
      schema: {
        tags,
        summary: 'List sources, with the URL to give each provider',
        querystring: Type.Object(optionalPaging),
        response: { 200: listOf(Source) },
      },
    },
    async ({ query }) => pageOf(await listSources(), query),
  );

  api.get(
    '/sources/:name',
    {
      schema: {
        tags,
        summary: 'Show a source, with the steps at its provider and why requests were refused',
        params: Type.Object({ name: Type.String() }),
        response: { 200: SourceDetail },
      },
    },
    async ({ params: { name } }) => {
      const source = (await listSources()).find((each) => each.name === name);
      if (!source) throw new RequestError('not_found', `no source is called ${JSON.stringify(name)}`);
      const secrets = config.sources.find((each) => each.name === name)?.secrets.length ?? null;
      return {
        ...source,
        provider: isProviderKind(source.kind) ? describeProvider(source.kind) : null,
        secrets,
        refusals: (await recentRefusals(context)).filter((refusal) => refusal.source === name),
        candidate_secrets:
          secrets === 0 ? await within(READ_MS, quarantine.candidateSecrets(name)).catch(() => []) : [],
      };
    },
  );

  api.get(
    '/providers',
    {
      schema: {
        tags,
        summary: 'List the kinds that a source can have',
        querystring: Type.Object(optionalPaging),
        response: { 200: listOf(Provider) },
      },
    },
    ({ query }) => pageOf(providerKinds().map(describeProvider), query),
  );

  api.get(
    '/activity',
    {
      schema: {
        tags,
        summary: 'Count events and rejections by source, over time',
        querystring: Type.Object({ range: Type.Optional(oneOf(['1h', '6h', '24h', '7d'], '1h by default')) }),
        response: { 200: Activity },
      },
    },
    async ({ query }) => {
      const { stepMs, steps } = RANGES[query.range ?? '1h'];
      const now = clock.wall();
      const since = now - (now % stepMs) - (steps - 1) * stepMs;
      const series = (counts: Count[], name: string): number[] => {
        const own = counts.filter(({ source }) => source === name);
        const byStep = groupBy(own, ({ at }) => Math.floor((at - since) / stepMs));
        return Array.from({ length: steps }, (_, step) => totalOf(byStep.get(step) ?? []));
      };
      const events = await eventsOverTime(runtime.store, since, stepMs);
      // The quarantine is best effort, and the status says when it cannot be read.
      const rejections = await within(READ_MS, quarantine.rejectionsByMinute()).catch(() => []);
      const causes = (name: string): Record<string, number> => {
        const recent = rejections.filter(({ source, at }) => source === name && at > now - RECENT_MS);
        return Object.fromEntries(
          [...groupBy(recent, ({ cause }) => cause)].map(([cause, own]) => [cause, totalOf(own)]),
        );
      };
      return {
        since: isoTime(since),
        until: isoTime(now),
        step_seconds: stepMs / 1000,
        sources: (await sources.list()).map(({ name }) => ({
          name,
          events: series(events, name),
          rejections: series(rejections, name),
          recent_causes: causes(name),
        })),
      };
    },
  );
}
