// What a transform's process runs. It has no secret and no connection, and its watchdog can end it at any moment.
import type Jsonata from 'jsonata';
import { LRUCache } from 'lru-cache';
import { bodyFields } from '../../../lib/body-fields.js';
import { clock } from '../../../lib/clock.js';
import { serveParent } from '../../../lib/user-code/serve-parent.js';
import { ACTIVITY, Progress, startWatchdog } from '../../../lib/user-code/watchdog.js';
import {
  compile,
  describeFault,
  isTimeout,
  TIME_LIMIT_SECONDS,
  type Input,
  type Output,
} from './expression.js';

/** A result may be this much larger than its event. */
const GROWTH_BYTES = 1024 * 1024;
const DEEPEST_RESULT = 200;
/** A call ends after this much time or output, so that other subscriptions get their turn. */
const TURN_MS = 50;
const TURN_BYTES = 2 * 1024 * 1024;

export interface TransformMethods {
  start(memoryBytes: number): Promise<void>;
  /** Transforms the first of the inputs, and as many of the others as its turn allows. */
  run(expression: string, inputs: Input[]): Promise<Output[]>;
}

const progress = new Progress();
let callStart = process.cpuUsage();
const expressions = new LRUCache<string, Jsonata.Expression>({
  max: 1000,
  memoMethod: (text) => compile(text),
});

/** Refuses what JSON cannot hold, which `JSON.stringify` would drop or change without a word. */
function checkResult(value: unknown, depth: number): void {
  if (typeof value === 'number' && !Number.isFinite(value))
    throw new Error('its result has a number that is not finite');
  if (typeof value !== 'function' && (typeof value !== 'object' || value === null)) return;
  if (typeof value === 'function' || '_jsonata_lambda' in value || '_jsonata_function' in value)
    throw new Error('its result has a function');
  if (depth > DEEPEST_RESULT) throw new Error(`its result is nested more than ${DEEPEST_RESULT} deep`);
  for (const each of Object.values(value)) checkResult(each, depth + 1);
}

function cpuSecondsSince(start: NodeJS.CpuUsage): number {
  const { user, system } = process.cpuUsage(start);
  return (user + system) / 1e6;
}

/** JSONata's timer reads the wall clock. If that has stepped, or this process was suspended, the event is tried again. */
async function resultOf(
  expression: Jsonata.Expression,
  fields: unknown,
  event: Input['event'],
): Promise<unknown> {
  for (;;) {
    try {
      return await expression.evaluate(fields, { event });
    } catch (error) {
      if (!isTimeout(error) || cpuSecondsSince(callStart) > TIME_LIMIT_SECONDS / 2) throw error;
      progress.advance();
    }
  }
}

async function evaluate(expression: Jsonata.Expression, { event, body }: Input): Promise<string> {
  const fields = bodyFields({ headers: event.headers, body });
  if (fields === undefined) throw new Error('the body is neither JSON nor a form');
  const result = await resultOf(expression, fields, event);
  if (result === undefined) throw new Error('it gave no result. To leave events out, use a filter');
  checkResult(result, 0);
  const text = JSON.stringify(result);
  const limit = body.length + GROWTH_BYTES;
  if (text.length > limit || Buffer.byteLength(text) > limit)
    throw new Error('its result is more than 1 MiB larger than the event');
  return text;
}

serveParent<TransformMethods>({
  async start(memoryBytes) {
    compile('1');
    startWatchdog(progress, { seconds: 2 * TIME_LIMIT_SECONDS, memoryBytes });
  },

  async run(expression, inputs) {
    const outputs: Output[] = [];
    const deadline = clock.monotonic() + TURN_MS;
    let bytes = 0;
    callStart = process.cpuUsage();
    for (const input of inputs) {
      progress.advance(ACTIVITY.expression);
      try {
        const text = await evaluate(expressions.memo(expression), input);
        outputs.push(text);
        bytes += text.length;
      } catch (error) {
        outputs.push({ error: describeFault(error, true) });
      }
      if (bytes > TURN_BYTES || clock.monotonic() > deadline) break;
    }
    progress.advance(ACTIVITY.engine);
    return outputs;
  },
});
