import { join } from 'node:path';
import { request } from 'undici';
import { ROOT } from '../infra/build.js';
import { freePort, startChild } from '../infra/child.js';
import type { Defer } from './suite.js';

export interface Seen {
  /** By path: the ids of the events, as they came. */
  orders: Record<string, string[]>;
  /** In bytes. */
  largestTransformed: number;
}

/** The process of `subscriber.js`, which lists its paths. */
export interface Sink {
  origin: string;
  /** Resolves once it has had so many events, with the times at which the timed ones came. */
  received(count: number): Promise<Record<string, number>>;
  seen(): Promise<Seen>;
}

export async function startSink(defer: Defer): Promise<Sink> {
  const port = await freePort();
  const origin = `http://127.0.0.1:${port}`;
  const env = { ...process.env, PORT: String(port) };
  const child = startChild(process.execPath, [join(ROOT, 'test/bench/subscriber.js')], { env });
  defer(() => child.end('SIGKILL'));
  const get = async <T>(path: string): Promise<T> => (await (await request(origin + path)).body.json()) as T;
  async function received(expected: number): Promise<Record<string, number>> {
    const { count, times } = await get<{ count: number; times: Record<string, number> }>(
      `/await?${expected}`,
    );
    if (count !== expected) throw new Error(`The subscribers got ${count} events, not ${expected}`);
    return times;
  }
  await child.until('the subscribers to listen', async () => Boolean(await received(0)));
  return { origin, received, seen: () => get<Seen>('/seen') };
}
