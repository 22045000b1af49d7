import type { Payload } from './delivery/payloads.js';
import type { Attempt } from './policy.js';
import type { SubscriptionRow } from './tables.js';
import type { Secrets } from './vault.js';

export const REPLAY_HEADER = 'hooklog-replay-id';

/** An event as it leaves: with its own body, or with its transform's result. */
export interface Parcel {
  payload: Pick<Payload, 'seq' | 'event_id' | 'type' | 'key' | 'source' | 'replay' | 'headers'>;
  body: Buffer;
  /** Null for JSON. */
  contentType: string | null;
}

/** Where a worker sends a subscription's events: a URL, or a topic. */
export interface Destination {
  /** It has no connection, so it needs no `destroy`. */
  readonly isIdle: boolean;
  /**
   * Makes one attempt, and reports exactly once. There are several parcels only for a subscription with `batch`.
   * Takes a callback, not a promise: this is the hottest path of fan-out.
   */
  send(parcels: Parcel[], report: (attempt: Attempt) => void): void;
  /** Lets the attempts under way finish. */
  close(): void;
  destroy(): Promise<void>;
}

/** The headers that go with each of a subscription's events, with names in lower case. */
export function fixedHeaders(
  { headers, auth_header_name: authName }: Pick<SubscriptionRow, 'headers' | 'auth_header_name'>,
  secrets: Secrets,
): Record<string, string> {
  const all = { ...(JSON.parse(headers ?? '{}') as Record<string, string>), ...secrets.headers };
  if (authName !== null && secrets.authHeaderValue !== undefined) all[authName] = secrets.authHeaderValue;
  return Object.fromEntries(Object.entries(all).map(([name, value]) => [name.toLowerCase(), value]));
}

/** A parcel's headers where it is not signed. */
export function plainHeaders(
  { payload, contentType }: Parcel,
  fixed: Record<string, string>,
): Record<string, string> {
  const headers: Record<string, string> = {
    'content-type': contentType ?? 'application/json',
    ...payload.headers,
    ...fixed,
  };
  if (payload.replay !== null) headers[REPLAY_HEADER] = payload.replay;
  return headers;
}
