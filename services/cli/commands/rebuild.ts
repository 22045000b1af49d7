import { setTimeout } from 'node:timers/promises';
import type { ConsumerStatus, RebuildStatus } from '../../../lib/consumer/status.js';
import { OperatorError } from '../../../lib/errors.js';
import type { Page } from '../../../lib/store/paging.js';
import { ApiUnavailable, connect, type ApiClient } from '../api-client.js';
import { print, printJson, type Printing } from '../output.js';
import { ProgressBar } from '../progress-bar.js';

const LOOK_EVERY_MS = 100;
/** Long enough for a restart. The rebuild itself survives any wait. */
const PATIENCE_MS = 30_000;

async function projections(api: ApiClient): Promise<ConsumerStatus[]> {
  return (await api.json<Page<ConsumerStatus>>('GET', '/projections')).items;
}

async function untilSwapped(api: ApiClient, name: string, generation: number): Promise<void> {
  const bar = new ProgressBar(name);
  try {
    for (let aliveAt = Date.now(); ; await setTimeout(LOOK_EVERY_MS)) {
      const now = await projections(api).then(
        (all) => all.find((each) => each.name === name),
        (error: Error) => (error instanceof ApiUnavailable ? undefined : Promise.reject(error)),
      );
      if (now && now.generation >= generation) return;
      const gap = now?.rebuild?.problem ?? (now?.state === 'gap' ? now.problem : null);
      if (gap !== null) throw new OperatorError(`${name}: ${gap}`);
      if (now?.rebuild) bar.show(now.rebuild.done, now.rebuild.total);
      if (now && now.state !== 'stopped') aliveAt = Date.now();
      else if (Date.now() > aliveAt + PATIENCE_MS) {
        throw new OperatorError(
          `${now ? name : 'hooklog'} is not running; the rebuild goes on when it starts`,
        );
      }
    }
  } finally {
    bar.clear();
  }
}

export async function rebuild(names: string[], { all, json }: Printing & { all?: boolean }): Promise<void> {
  if (names.length > 0 === Boolean(all))
    throw new OperatorError('name the projections to rebuild, or give --all');
  const api = connect();
  const started: { name: string; generation: number }[] = [];
  for (const name of all ? (await projections(api)).map((each) => each.name) : names) {
    const { generation } = await api.json<RebuildStatus>(
      'POST',
      `/projections/${encodeURIComponent(name)}/rebuild`,
    );
    started.push({ name, generation });
  }
  for (const { name, generation } of started) {
    await untilSwapped(api, name, generation);
    if (!json) print(`${name}: generation ${generation} is live`);
  }
  if (json) printJson({ rebuilt: started });
}
