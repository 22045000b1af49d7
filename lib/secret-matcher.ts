import { hash, timingSafeEqual } from 'node:crypto';

/** Compares in constant time, whatever the lengths. Nothing matches a secret that is not set. */
export function secretMatcher(secret: string | undefined): (given: string) => boolean {
  if (secret === undefined) return () => false;
  const expected = hash('sha256', secret, 'buffer');
  return (given) => timingSafeEqual(hash('sha256', given, 'buffer'), expected);
}
