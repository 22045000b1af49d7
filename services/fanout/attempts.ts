// An attempt is deferred if it met a hold or a 410. It is recorded, but it does not count against the retry schedule.
import sql from 'sql-template-tag';
import { IS_PENDING, type StoredAttempt } from './tables.js';

/** A hold can last for months, so a delivery keeps only its latest deferred attempts. */
export const KEPT_DEFERRED_ATTEMPTS = 5;

/** The condition on `deliveries` that a delivery is pending and its latest attempt was deferred. */
export const IS_DEFERRED = sql`${IS_PENDING} and attempts like '%,true]]'`;

/** An SQL expression for a delivery's attempts, with the latest made a deferred one. */
export const WITH_LATEST_DEFERRED = sql`case when attempts like '%,true]]' then attempts
  else substr(attempts, 1, length(attempts) - 2) || ',true]]' end`;

export function isDeferred(attempt: StoredAttempt): boolean {
  return attempt[5] === true;
}

export function countedAttempts(attempts: StoredAttempt[]): number {
  return attempts.length === 0 ? 0 : attempts.filter((attempt) => !isDeferred(attempt)).length;
}

/** A delivery's attempts with one more, as they are stored. */
export function attemptsJson(earlier: StoredAttempt[], latest: StoredAttempt): string {
  const [at, status, latencyMs, snippet, error] = latest;
  if (earlier.length > 0 || error !== null) return JSON.stringify(withAttempt(earlier, latest));
  // A first attempt that succeeds is the usual case. JSON.stringify is slow to write a time.
  return `[[${at},${status},${latencyMs},${snippet === null ? null : JSON.stringify(snippet)},null]]`;
}

export function withAttempt(earlier: StoredAttempt[], latest: StoredAttempt): StoredAttempt[] {
  const attempts = [...earlier, latest];
  if (!isDeferred(latest)) return attempts;
  const dropped = attempts.filter(isDeferred).slice(0, -KEPT_DEFERRED_ATTEMPTS);
  return attempts.filter((attempt) => !dropped.includes(attempt));
}
