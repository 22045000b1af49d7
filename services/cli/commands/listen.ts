import { clock } from '../../../lib/clock.js';
import type { PulledItem } from '../../fanout/index.js';
import { connect } from '../api-client.js';
import { Bookmark } from '../listen/bookmark.js';
import { Forwarder } from '../listen/forwarder.js';
import { LocalServer, type Forwarded } from '../listen/local-server.js';
import { TemporarySubscription } from '../listen/temporary-subscription.js';
import { exitOnOutputError, print, warn } from '../output.js';
import { settingsOf, type SettingOptions } from '../subscriptions/settings.js';

export type ListenOptions = SettingOptions & { forward: string };

/** Aborts at each way of ending that would otherwise leave no time to delete the subscription. */
function stopSignal(): AbortSignal {
  const controller = new AbortController();
  const stop = (): void => controller.abort();
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, stop);
  process.stdout.off('error', exitOnOutputError).on('error', stop);
  process.stderr.on('error', stop);
  return controller.signal;
}

export async function listen(source: string, options: ListenOptions): Promise<void> {
  const { forward, json } = options;
  const settings = await settingsOf({ ...options, source, signedUrl: forward });
  const stop = stopSignal();
  const server = new LocalServer(forward, stop);
  const subscription = new TemporarySubscription(connect(), settings, stop);

  function printSecret({ id, name, secret }: { id: string; name: string; secret: string }): void {
    if (json) return print(JSON.stringify({ subscription_id: id, name, secret }));
    for (const line of `Signing secret: ${secret}`.trimEnd().split('\n')) print(line);
  }

  function printResult({ event_id, type }: PulledItem, { status, error, latencyMs }: Forwarded): void {
    const at = new Date(clock.wall()).toISOString();
    if (json) print(JSON.stringify({ at, type, event_id, status, error, latency_ms: latencyMs }));
    else print([at, type, event_id, error ?? `HTTP ${status}`, `${latencyMs} ms`].join('  '));
  }

  try {
    const created = await subscription.create();
    printSecret(created);
    warn(
      `Forwarding the events of ${source} to ${forward}, as the subscription ${created.name}. Ctrl-C stops.`,
    );
    const bookmark = new Bookmark(created.from);
    await new Forwarder({
      subscription,
      server,
      bookmark,
      stop,
      onForwarded: printResult,
      onNewSecret: printSecret,
    }).run();
  } catch (error) {
    if (!stop.aborted) throw error;
  } finally {
    await subscription.delete();
  }
}
