import { setFlagsFromString } from 'node:v8';

/** A start that waits for a server or a migration must not keep ingest slow. */
const LONGEST_PAUSE_MS = 3000;
/** Later releases may also run Maglev, another compiler, and with it a pause is not known to be harmless. */
const CAN_PAUSE = parseInt(process.versions.node, 10) <= 20;

/**
 * Turns off V8's optimising compiler, for all threads, during a start. It would spend much CPU time on Node's module
 * loader, which has no work afterwards.
 */
export function pauseOptimiser(): void {
  if (!CAN_PAUSE) return;
  setFlagsFromString('--no-opt');
  setTimeout(resumeOptimiser, LONGEST_PAUSE_MS).unref();
}

export function resumeOptimiser(): void {
  if (CAN_PAUSE) setFlagsFromString('--opt');
}
