import { within } from '../../../lib/async/deadline.js';
import { describeError, Refusal } from '../../../lib/errors.js';
import { parseInstant } from '../../../lib/providers/json.js';
import { isReservedHeader } from '../../../lib/providers/outbound.js';
import { checkRules } from '../filter.js';
import { Blocked, type Guard } from '../guard.js';
import type { SubscriptionRow } from '../tables.js';

const RESOLVE_MS = 10_000;

/** What can be said of a subscription, and changed later. Null goes back to the default. */
export interface Terms {
  name?: string;
  url?: string;
  events?: unknown;
  auth_header?: { name: string; value: string } | null;
  retry_schedule_seconds?: number[] | null;
  timeout_seconds?: number | null;
  max_in_flight?: number;
  rate_per_second?: number | null;
}

/** A time, or a date as its midnight in UTC. */
export function instantOf(field: string, text: string): number {
  const day = text.slice(0, 10);
  const instant = parseInstant(text === day ? `${day}T00:00` : text);
  // JavaScript takes 30 February for a day in March.
  if (instant === null || !new Date(day).toJSON()?.startsWith(day)) {
    throw new Refusal('unprocessable', `${field} must be an ISO 8601 time, such as 2026-09-05T04:00:00Z`);
  }
  return Math.ceil(instant);
}

async function checkUrl(text: string, guard: Guard): Promise<string> {
  if (!URL.canParse(text))
    throw new Refusal('unprocessable', 'url must be a whole URL that starts with https://');
  const url = new URL(text);
  try {
    await within(RESOLVE_MS, guard.addressesOf(url));
  } catch (error) {
    const cause = error instanceof Blocked ? 'is refused' : 'has a host that cannot be resolved';
    throw new Refusal('unprocessable', `url ${cause}: ${describeError(error)}`);
  }
  return text.trim();
}

/** Checks the terms that are given, and returns them as columns. */
export async function columnsOf(terms: Terms, guard: Guard): Promise<Partial<SubscriptionRow>> {
  const { name, url, events, auth_header, retry_schedule_seconds: schedule } = terms;
  if (auth_header && isReservedHeader(auth_header.name)) {
    throw new Refusal(
      'unprocessable',
      `auth_header cannot be ${auth_header.name}, which hooklog sets itself`,
    );
  }
  const columns: Partial<SubscriptionRow> = {
    name,
    events: events === undefined ? undefined : JSON.stringify(checkRules(events)),
    auth_header_name: auth_header && auth_header.name,
    retry_schedule: schedule && JSON.stringify(schedule),
    timeout_seconds: terms.timeout_seconds,
    max_in_flight: terms.max_in_flight,
    rate_per_second: terms.rate_per_second,
    url: url === undefined ? undefined : await checkUrl(url, guard),
  };
  return Object.fromEntries(Object.entries(columns).filter(([, value]) => value !== undefined));
}
