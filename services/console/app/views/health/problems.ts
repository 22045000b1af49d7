import { sum } from '../../../../../lib/collections.js';
import type { Consumer, Subscription } from '../../api/types.js';
import { counted, duration, sentence } from '../../format.js';
import { path, withQuery } from '../../paths.js';
import { troublesOf, type Trouble } from '../projections/condition.js';
import { conditionOf, CONDITIONS, diagnose, isFailing, type Condition } from '../subscriptions/condition.js';
import type { Overview } from './overview.js';

const SILENT_MS = 24 * 60 * 60 * 1000;
const MOST_NAMED = 5;

export interface Problem extends Trouble {
  href: string;
  /** The subscription that it is about, whose remedy is offered beside it. */
  subscription?: Subscription;
}

/** The rejections that the quarantine does not keep, and that may have cost an event. */
const CAUSES: Record<string, Pick<Problem, 'tone' | 'detail'>> = {
  unauthorized: { tone: 'bad', detail: 'The auth header was missing or wrong. They were not kept.' },
  wrong_verify_token: {
    tone: 'warn',
    detail: 'A check of the URL had another token than the source’s verify_token.',
  },
  too_many_events: { tone: 'bad', detail: 'A batch held too many events. They were not kept.' },
  malformed: {
    tone: 'warn',
    detail: 'There was no usable signature: a stranger, or the wrong kind for this source.',
  },
};

function* ofConsumer(consumer: Consumer): Iterable<Problem> {
  const { name, dead_letters } = consumer;
  for (const trouble of troublesOf(consumer)) yield { ...trouble, href: '/projections' };
  if (dead_letters > 0) {
    yield {
      tone: 'warn',
      title: `Consumer ${name} has ${counted(dead_letters, 'dead letter')}`,
      detail: 'Events that it could not understand. The rest went on.',
      href: withQuery('/dead-letters', { consumer: name }),
    };
  }
}

/** One problem for each of these subscriptions, or one for all where that many would bury the rest. */
function namedIfFew(troubled: Subscription[], condition: Condition): Problem[] {
  if (troubled.length > MOST_NAMED) {
    const title = `${counted(troubled.length, 'subscription')} are ${condition}`;
    const waiting = counted(sum(troubled.map(({ backlog }) => backlog)), 'delivery', 'deliveries');
    const undelivered = counted(sum(troubled.map((each) => each.undelivered)), 'event');
    const detail = `${waiting} waiting, and ${undelivered} undelivered.`;
    return [{ tone: troubled.some(isFailing) ? 'bad' : 'warn', title, detail, href: '/subscriptions' }];
  }
  return troubled.flatMap((subscription) => {
    const diagnosis = diagnose(subscription);
    if (!diagnosis) return [];
    const { tone, title, advice, error } = diagnosis;
    return {
      tone,
      title: `Subscription ${subscription.name} is ${condition}`,
      detail: `${title}. ${advice}${error === null ? '' : ` Last error: ${error}`}`,
      href: path`/subscriptions/${subscription.id}`,
      subscription,
    };
  });
}

function* ofSubscriptions({ subscriptions, consumers }: Overview): Iterable<Problem> {
  if (subscriptions.length > 0 && !consumers.some(({ name }) => name === 'fanout')) {
    const detail = 'Subscribers receive nothing until a process runs it.';
    yield { tone: 'bad', title: 'The fanout service has never run', detail, href: '/subscriptions' };
  }
  for (const condition of CONDITIONS) {
    const troubled = subscriptions.filter((each) => !each.healthy && conditionOf(each) === condition);
    yield* namedIfFew(troubled, condition);
  }
}

function* ofRejections({ rejected, lastHour }: Overview): Iterable<Problem> {
  if (rejected.problem !== null) {
    yield {
      tone: 'warn',
      title: 'Rejections cannot be read',
      detail: sentence(rejected.problem),
      href: '/quarantine',
    };
  }
  for (const { source, waiting, stale, dropped, too_large } of rejected.sources) {
    const recent = lastHour.sources.find(({ name }) => name === source)?.recent_causes ?? {};
    const href = withQuery('/quarantine', { source });
    const had = (count: number): string => `Source ${source} had ${counted(count, 'request')}`;
    if (waiting > stale) {
      const detail =
        'The quarantine says why. Most often the secret has changed: set the new one, and retry.';
      yield {
        tone: recent.mismatch ? 'bad' : 'warn',
        title: `${had(waiting - stale)} with a wrong signature`,
        detail,
        href,
      };
    }
    if (stale > 0) {
      const detail = 'The quarantine says why. Check this machine’s clock and the time’s format, and retry.';
      yield {
        tone: recent.stale ? 'bad' : 'warn',
        title: `${had(stale)} with a stale timestamp`,
        detail,
        href,
      };
    }
    if (dropped > 0) {
      const detail = 'It was full or unreachable. Make room before the provider stops sending them again.';
      yield { tone: 'bad', title: `${had(dropped)} that the quarantine could not keep`, detail, href };
    }
    if (too_large > 0) {
      const detail = 'They were not kept. Raise HOOKLOG_MAX_BODY_BYTES, and have them sent again.';
      yield { tone: 'bad', title: `${had(too_large)} over the body limit`, detail, href };
    }
  }
  for (const { name, recent_causes } of lastHour.sources) {
    for (const [cause, count] of Object.entries(recent_causes)) {
      const meaning = CAUSES[cause];
      const title = `Source ${name} rejected ${counted(count, 'request')} in the last 15 minutes`;
      if (meaning) yield { ...meaning, title, href: path`/sources/${name}` };
    }
  }
}

function* ofSources({ sources, uploads, lastHour }: Overview): Iterable<Problem> {
  for (const { name, last_event_at } of sources) {
    const silence = last_event_at === null ? 0 : Date.parse(lastHour.until) - Date.parse(last_event_at);
    if (silence < SILENT_MS) continue;
    yield {
      tone: 'warn',
      title: `Source ${name} has sent nothing for ${duration(silence / 1000)}`,
      detail: 'Its provider may have disabled the webhook after an outage.',
      href: path`/sources/${name}`,
    };
  }
  for (const { source, stuck } of uploads.filter((counts) => counts.stuck > 0)) {
    yield {
      tone: 'warn',
      title: `Source ${source} has ${counted(stuck, 'stuck upload')}`,
      detail: 'Still not searchable an hour after the last event.',
      href: withQuery('/uploads', { source, state: 'stuck' }),
    };
  }
}

function* ofConfig({ config }: Overview): Iterable<Problem> {
  if (config.problem !== null) {
    const detail = `The last good one still serves. ${config.problem}`;
    yield { tone: 'bad', title: 'A change to the configuration is refused', detail, href: '/sources' };
  }
  if (config.needs_restart) {
    const detail = 'Only sources, secrets and tokens change while hooklog runs.';
    yield { tone: 'warn', title: 'A changed setting waits for a restart', detail, href: '/sources' };
  }
}

/** The worst first. */
export function problemsIn(overview: Overview): Problem[] {
  const all = [
    ...ofConfig(overview),
    ...ofRejections(overview),
    ...ofSources(overview),
    ...overview.consumers.flatMap((consumer) => [...ofConsumer(consumer)]),
    ...ofSubscriptions(overview),
  ];
  return all.sort((a, b) => Number(b.tone === 'bad') - Number(a.tone === 'bad'));
}
