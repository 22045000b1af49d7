// Kills this process if the user's code loops or takes too much memory. Its own thread keeps it running meanwhile.
import { workerData } from 'node:worker_threads';
import { ACTIVITY, Progress, type WatchdogData } from './watchdog.js';

const TICKS_A_SECOND = 10;
/** Loading may import large libraries. It gets this many times the limit of one call. */
const LOADING_FACTOR = 4;
/** Outside a call, only a timer of the user's can loop. hooklog's own work, such as dropping a table, can be long. */
const ENGINE_SECONDS = 120;

const { memory, limits } = workerData as WatchdogData;
const progress = new Progress(memory);

function allowedSeconds(): number {
  if (progress.activity === ACTIVITY.engine) return ENGINE_SECONDS;
  return limits.seconds * (progress.activity === ACTIVITY.loading ? LOADING_FACTOR : 1);
}

function settingFor(limit: 'seconds' | 'memoryBytes'): string {
  return limits.settings ? ` (${limits.settings[limit]})` : '';
}

// It counts ticks and not time, so a process that was suspended is not taken for one that is stuck.
let seen = progress.count;
let stuckTicks = 0;
setInterval(() => {
  if (process.memoryUsage.rss() > limits.memoryBytes) {
    const mebibytes = Math.round(limits.memoryBytes / 2 ** 20);
    progress.abort(`it used more than ${mebibytes} MiB of memory${settingFor('memoryBytes')}`);
  }
  stuckTicks = progress.count === seen ? stuckTicks + 1 : 0;
  seen = progress.count;
  if (stuckTicks > allowedSeconds() * TICKS_A_SECOND) {
    progress.abort(
      `its code ran for more than ${allowedSeconds()} s without returning${settingFor('seconds')}`,
    );
  }
}, 1000 / TICKS_A_SECOND);
