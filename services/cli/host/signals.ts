/** Resolves at the first SIGTERM or SIGINT. Later ones are ignored: npm passes on a signal that we also get. */
export function stopRequested(): Promise<void> {
  return new Promise((resolve) => {
    for (const signal of ['SIGTERM', 'SIGINT']) process.on(signal, () => resolve());
  });
}
