import { setTimeout } from 'node:timers/promises';
import { retryFor } from '../../../lib/async/retry.js';
import { clock } from '../../../lib/clock.js';
import { OperatorError } from '../../../lib/errors.js';
import type { Replay } from '../../fanout/index.js';
import { timeOf } from '../ages.js';
import { connect, type ApiClient } from '../api-client.js';
import { counted, print, printJson, printTable, warn, type Printing } from '../output.js';
import { ProgressBar } from '../progress-bar.js';
import { findSubscription, pathOf } from '../subscriptions/find.js';
import { rulesIn } from '../subscriptions/settings.js';

const LOOK_EVERY_MS = 200;
/** Long enough for a restart. The replay itself survives any wait. */
const PATIENCE_MS = 30_000;
/** Longer than the first probes of a subscriber that has just been started. */
const STALLED_MS = 5000;

export interface ReplayOptions extends Printing {
  since?: string;
  until?: string;
  events?: string;
  onlyFailed?: boolean;
  dryRun?: boolean;
  wait?: boolean;
}

function obstacleOf({ problem, hold }: Replay): string | null {
  return problem ?? hold?.detail ?? null;
}

function printReplays(replays: Replay[]): void {
  printTable(
    [
      'REPLAY',
      'STATE',
      'READ',
      'OF',
      'QUEUED',
      'WAITING',
      'RETRYING',
      'DELIVERED',
      'FAILED',
      'SKIPPED',
      'STARTED',
    ],
    replays.map((each) => [
      each.id,
      obstacleOf(each) ? 'waiting' : each.state,
      ...[each.read, each.total, each.queued, each.waiting, each.retrying],
      ...[each.delivered, each.failed, each.skipped],
      each.created_at,
    ]),
  );
  for (const each of replays) if (obstacleOf(each)) print(`${each.id}: ${obstacleOf(each)}`);
}

/** Waits through a pause that someone asked for. It gives up at any other obstacle that lasts. */
async function untilEnded(api: ApiClient, path: string): Promise<Replay> {
  const bar = new ProgressBar('replay');
  let movingAt = clock.monotonic();
  let shown: string | null = null;
  try {
    for (; ; await setTimeout(LOOK_EVERY_MS)) {
      const replay = await retryFor(PATIENCE_MS, () => api.json<Replay>('GET', path));
      if (replay.state === 'completed') return replay;
      if (replay.state === 'cancelled') throw new OperatorError('the replay was cancelled');
      const obstacle = obstacleOf(replay);
      const isPause = replay.hold?.reason === 'paused' || replay.hold?.reason === 'throttled';
      if (!obstacle || isPause) movingAt = clock.monotonic();
      if (clock.monotonic() > movingAt + STALLED_MS) {
        throw new OperatorError(
          `replay ${replay.id} has stopped, and goes on once this is fixed: ${obstacle}`,
        );
      }
      if (obstacle && obstacle !== shown) {
        bar.clear();
        warn(`Waiting: ${obstacle}`);
        shown = obstacle;
      }
      if (replay.total !== null) bar.show(Math.max(replay.read - replay.waiting, 0), replay.total);
    }
  } finally {
    bar.clear();
  }
}

export async function start(idOrName: string, options: ReplayOptions): Promise<void> {
  const { onlyFailed, dryRun, wait, json } = options;
  const [since, until] = [timeOf(options.since), timeOf(options.until)];
  const api = connect();
  const { id } = await findSubscription(api, idOrName);
  const body = { since, until, events: rulesIn(options.events), only_failed: onlyFailed, dry_run: dryRun };
  if (dryRun) {
    const answer = await api.json<{ count: number; exact: boolean }>('POST', `${pathOf(id)}/replay`, {
      body,
    });
    if (json) return printJson(answer);
    return print(`It would send ${answer.exact ? '' : 'at most '}${counted(answer.count, 'event')}.`);
  }
  const started = await api.json<Replay>('POST', `${pathOf(id)}/replay`, { body });
  const replay = wait ? await untilEnded(api, `${pathOf(id)}/replays/${started.id}`) : started;
  if (json) printJson(replay);
  else printReplays([replay]);
  const { queued, failed, retrying } = replay;
  if (failed + retrying === 0) return;
  throw new OperatorError(
    `of ${counted(queued, 'event')}, ${failed} failed and ${retrying} will be retried: see hooklog subscriptions deliveries ${id}`,
  );
}

export async function list(idOrName: string, { json }: Printing): Promise<void> {
  const api = connect();
  const { id } = await findSubscription(api, idOrName);
  const items = await api.list<Replay>(`${pathOf(id)}/replays`);
  if (json) printJson({ items });
  else printReplays(items);
}

export async function cancel(idOrName: string, replayId: string, { json }: Printing): Promise<void> {
  const api = connect();
  const { id } = await findSubscription(api, idOrName);
  const replay = await api.json<Replay>(
    'POST',
    `${pathOf(id)}/replays/${encodeURIComponent(replayId)}/cancel`,
  );
  if (json) printJson(replay);
  else printReplays([replay]);
}
