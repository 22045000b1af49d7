import { setTimeout } from 'node:timers/promises';
import { retryFor } from '../../../lib/async/retry.js';
import { OperatorError } from '../../../lib/errors.js';
import type { Replay } from '../../fanout/index.js';
import { connect, type ApiClient } from '../api-client.js';
import { counted, print, printJson, printTable, type Printing } from '../output.js';
import { ProgressBar } from '../progress-bar.js';
import { pathOf, rulesIn } from './subscriptions.js';

const LOOK_EVERY_MS = 200;
/** Long enough for a restart. The replay itself survives any wait. */
const PATIENCE_MS = 30_000;

export interface ReplayOptions extends Printing {
  since?: string;
  until?: string;
  events?: string;
  onlyFailed?: boolean;
  dryRun?: boolean;
  wait?: boolean;
}

function printReplays(replays: Replay[]): void {
  printTable(
    ['REPLAY', 'STATE', 'READ', 'OF', 'QUEUED', 'WAITING', 'STARTED'],
    replays.map(({ id, state, read, total, queued, waiting, created_at }) => [
      id,
      state,
      read,
      total,
      queued,
      waiting,
      created_at,
    ]),
  );
  for (const { id, problem } of replays) if (problem !== null) print(`${id}: ${problem}`);
}

async function untilEnded(api: ApiClient, path: string): Promise<Replay> {
  const bar = new ProgressBar('replay');
  try {
    for (; ; await setTimeout(LOOK_EVERY_MS)) {
      const replay = await retryFor(PATIENCE_MS, () => api.json<Replay>('GET', path));
      if (replay.state === 'completed') return replay;
      if (replay.state === 'cancelled') throw new OperatorError('the replay was cancelled');
      if (replay.problem !== null) throw new OperatorError(replay.problem);
      if (replay.total !== null) bar.show(Math.max(replay.read - replay.waiting, 0), replay.total);
    }
  } finally {
    bar.clear();
  }
}

export async function start(id: string, options: ReplayOptions): Promise<void> {
  const { since, until, onlyFailed, dryRun, wait, json } = options;
  const api = connect();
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
}

export async function list(id: string, { json }: Printing): Promise<void> {
  const items = await connect().list<Replay>(`${pathOf(id)}/replays`);
  if (json) printJson({ items });
  else printReplays(items);
}

export async function cancel(id: string, replayId: string, { json }: Printing): Promise<void> {
  const replay = await connect().json<Replay>(
    'POST',
    `${pathOf(id)}/replays/${encodeURIComponent(replayId)}/cancel`,
  );
  if (json) printJson(replay);
  else printReplays([replay]);
}
