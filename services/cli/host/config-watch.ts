// Reads the configuration again when one of its files changes, or at SIGHUP.
import { statSync } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import type { Logger } from 'pino';
import { Gauge } from 'prom-client';
import { supervise, type Loop } from '../../../lib/async/supervise.js';
import { Wakeup } from '../../../lib/async/wakeup.js';
import { clock } from '../../../lib/clock.js';
import { liveSettingsOf, type Config, type LiveSettings } from '../../../lib/config/config.js';
import { reloadConfig } from '../../../lib/config/load.js';
import { haveProviderFilesChanged } from '../../../lib/config/provider-files.js';
import { describeError } from '../../../lib/errors.js';

const LOOK_EVERY_MS = 1000;
/** A change is read once its files have stayed the same for this long, so that none is read half written. */
const SETTLE_MS = 250;
/** A faulty change may name a file that is not there yet, and so is not watched. */
const RETRY_FAULTY_MS = 3000;

const valid = new Gauge({
  name: 'hooklog_config_valid',
  help: '0 while the latest change to the configuration is refused, and the one before it serves',
});

/** Differs whenever a file is written, replaced, made or removed. It follows links, as a mounted secret needs. */
function stateOf(files: readonly string[]): string {
  const stateOfFile = (path: string): string => {
    try {
      const { ino, size, ctimeNs } = statSync(path, { bigint: true, throwIfNoEntry: false }) ?? {};
      return `${ino} ${size} ${ctimeNs}`;
    } catch (error) {
      return describeError(error);
    }
  };
  return files.map(stateOfFile).join();
}

/** Whether a setting has changed that only a start reads. */
function needsRestart(running: Config, next: Config): boolean {
  const fixed = (config: Config): object => ({
    ...config,
    ...liveSettingsOf(running),
    unknownSettings: [],
    projectionOrigins: {},
  });
  return !isDeepStrictEqual(fixed(running), fixed(next));
}

/** Throws if a service of this process would refuse the settings. */
export type Check = (config: Config) => Promise<void>;

async function readChange(running: Config, check: Check): Promise<LiveSettings> {
  try {
    const next = await reloadConfig(running);
    await check({ ...running, ...liveSettingsOf(next) });
    // The log's limit on a record was checked at the start.
    const sources = next.sources.map((source) => ({
      ...source,
      maxBodyBytes: Math.min(source.maxBodyBytes, running.maxBodyBytes),
    }));
    const reload = {
      loadedAt: clock.wall(),
      problem: null,
      needsRestart: needsRestart(running, next) || (await haveProviderFilesChanged(next.providers)),
    };
    return { ...liveSettingsOf(next), sources, reload };
  } catch (error) {
    return { ...liveSettingsOf(running), reload: { ...running.reload, problem: describeError(error) } };
  }
}

/** `reload` changes `config` itself, and tells every service. A faulty change is refused whole. */
export function watchConfig(
  config: Config,
  logger: Logger,
  { check, reload: apply }: { check: Check; reload: (live: LiveSettings) => Promise<void> },
): Loop {
  const hangup = new Wakeup();
  let isAsked = false;
  // Unknown at first, since a file may have changed while the services started.
  let seen: string | undefined;
  let readAt = clock.monotonic();
  process.on('SIGHUP', () => {
    isAsked = true;
    hangup.notify();
  });
  valid.set(1);

  return supervise(logger.child({ task: 'configuration' }), async (signal) => {
    await hangup.wait(LOOK_EVERY_MS, signal);
    const state = stateOf(config.files);
    const isRetry = config.reload.problem !== null && clock.monotonic() > readAt + RETRY_FAULTY_MS;
    if (signal.aborted || (state === seen && !isAsked && !isRetry)) return;
    if (!isAsked) await hangup.wait(SETTLE_MS, signal);
    if (signal.aborted || stateOf(config.files) !== state) return;
    [isAsked, seen, readAt] = [false, state, clock.monotonic()];

    const live = await readChange(config, check);
    const withoutTime = (settings: LiveSettings): object => ({
      ...settings,
      reload: { ...settings.reload, loadedAt: 0 },
    });
    if (isDeepStrictEqual(withoutTime(live), withoutTime(liveSettingsOf(config)))) return;
    const { problem, needsRestart } = live.reload;
    valid.set(Number(problem === null));
    await apply(live);
    if (problem !== null)
      logger.error(`a change to the configuration is refused, and the last good one serves: ${problem}`);
    else logger.info({ sources: live.sources.map(({ name }) => name) }, 'the configuration is reloaded');
    if (problem === null && needsRestart)
      logger.warn('a setting or a provider has changed that takes effect only at a restart');
  });
}
