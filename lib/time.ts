/** Unix milliseconds as the API shows them. */
export function isoTime(ms: number): string;
export function isoTime(ms: number | null): string | null;
export function isoTime(ms: number | null): string | null {
  return ms === null ? null : new Date(ms).toISOString();
}

/** From 1970 to 9999: what a record's time can be, since every reader must be able to show it. */
export function isPlainTime(ms: number): boolean {
  return ms >= 0 && ms < Date.UTC(10_000, 0);
}
