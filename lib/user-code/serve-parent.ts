import { serve, type Methods } from '../rpc.js';

/** Answers the calls of the parent that started this process with `startChild`, and ends when that does. */
export function serveParent<Of extends Methods<Of>>(methods: Of): void {
  // Ctrl-C reaches the whole process group. The parent decides when this process stops.
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => undefined);
  process.on('disconnect', () => process.kill(process.pid, 'SIGKILL'));
  serve<Of>(
    { send: (message) => process.send?.(message), listen: (listener) => process.on('message', listener) },
    methods,
  );
}
