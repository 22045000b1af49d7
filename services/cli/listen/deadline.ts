/** Runs `work` with a signal that aborts after `ms`, or when `stop` does. */
export async function withDeadline<Result>(
  ms: number,
  stop: AbortSignal,
  work: (signal: AbortSignal) => Promise<Result>,
): Promise<Result> {
  stop.throwIfAborted();
  // Node.js 20 can collect a timeout's signal inside `AbortSignal.any` before it fires, so this keeps its own timer.
  const controller = new AbortController();
  const abort = (): void => controller.abort();
  const timer = setTimeout(abort, ms);
  stop.addEventListener('abort', abort);
  try {
    return await work(controller.signal);
  } finally {
    clearTimeout(timer);
    stop.removeEventListener('abort', abort);
  }
}
