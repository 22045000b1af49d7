import { clock } from '../../lib/clock.js';
import { DAY_MS, HOUR_MS, MINUTE_MS } from '../../lib/time.js';

const UNIT_MS: Record<string, number> = { s: 1000, m: MINUTE_MS, h: HOUR_MS, d: DAY_MS };

/** Turns an age such as `15m` into a time. Any other text is passed on, and the API checks it. */
export function timeOf(text: string | undefined): string | undefined {
  const [, count, unit = ''] = /^(\d{1,6})([smhd])$/.exec(text ?? '') ?? [];
  const ms = UNIT_MS[unit];
  return ms === undefined ? text : new Date(clock.wall() - Number(count) * ms).toISOString();
}
