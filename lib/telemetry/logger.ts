import { destination, pino, stdTimeFunctions, type Logger } from 'pino';
import type { Config } from '../config/config.js';

/** JSON lines on standard output, written at once so that a crash loses none and threads never interleave. */
export function createLogger(level: Config['logLevel']): Logger {
  return pino(
    { level, timestamp: stdTimeFunctions.isoTime, formatters: { level: (label) => ({ level: label }) } },
    // A log that cannot be written, as on a full disk, must not stop the process.
    destination({ fd: 1, sync: true, maxLength: 1024 * 1024 }).on('error', () => undefined),
  );
}
