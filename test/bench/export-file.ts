import { open } from 'node:fs/promises';
import { endLine, headerLine, recordLines, type Entry } from '../../services/transfer/format.js';
import type { Deployment } from '../support/deployment.js';
import type { Event } from '../../lib/log/event.js';

export type Made = Pick<Event, 'source' | 'kind' | 'id' | 'type' | 'key' | 'receivedAt' | 'body'>;

const BATCH = 1000;
export const LONGEST_RUN_MS = 600_000;

/** Writes an export of `count` events, with headers of the size that a provider sends. */
export async function writeExport(path: string, count: number, make: (n: number) => Made): Promise<void> {
  const file = await open(path, 'ax');
  await file.appendFile(headerLine(Date.now(), false));
  for (let from = 0; from < count; from += BATCH) {
    const entries = Array.from({ length: Math.min(BATCH, count - from) }, (_, n): Entry => {
      const made = make(from + n);
      const headers = {
        'content-type': 'application/json',
        'webhook-id': made.id,
        'webhook-timestamp': String(Math.floor(made.receivedAt / 1000)),
        'webhook-signature': `v1,${'A'.repeat(43)}=`,
      };
      return { event: { ...made, via: 'webhook', headers }, duplicate: undefined };
    });
    await file.appendFile(recordLines(entries));
  }
  await file.appendFile(endLine(count));
  await file.close();
}

/** Runs `export` or `import`, and fails unless it handled `count` events. `watch` gets its process id meanwhile. */
export async function transfer(
  hooklog: Deployment,
  args: string[],
  count: number,
  watch?: (pid: number) => void,
): Promise<void> {
  const command = await hooklog.spawn([...args, '--json']);
  const watching = setInterval(() => watch?.(command.child.pid!), 50);
  const { code, stdout, stderr } = await command
    .finish(LONGEST_RUN_MS)
    .finally(() => clearInterval(watching));
  if (code !== 0 || JSON.parse(stdout).events !== count)
    throw new Error(`${args[0]} went wrong: ${stdout}${stderr}`);
}
