import { writeFile } from 'node:fs/promises';
import { describeError, OperatorError } from '../../../lib/errors.js';
import type { Subscription } from '../../fanout/index.js';
import { connect } from '../api-client.js';
import { parseJson } from '../event-file.js';
import { readInput } from '../input.js';
import { counted, print, printJson, warn, type Printing } from '../output.js';
import { commandFor } from '../subscriptions/find.js';

export async function exportTo(file: string, { json }: Printing): Promise<void> {
  const api = connect();
  const subscriptions = await api.list<Subscription>('/subscriptions');
  const bundle = await api.json<{ subscriptions: unknown[] }>('GET', '/subscriptions/export');
  await writeFile(file, `${JSON.stringify(bundle, null, 2)}\n`, {
    mode: 0o600,
    flag: 'wx',
    flush: true,
  }).catch((error: unknown) => {
    throw new OperatorError(`cannot write ${file}: ${describeError(error)}`);
  });
  const exported = bundle.subscriptions.length;
  if (json) printJson({ exported });
  else
    print(
      `Wrote ${counted(exported, 'subscription')} to ${file}. Importing them needs the same HOOKLOG_ENCRYPTION_KEY.`,
    );
  for (const each of subscriptions.filter(({ undelivered }) => undelivered > 0)) {
    warn(
      `Warning: ${each.name} has ${counted(each.undelivered, 'undelivered event')}, which an export does not hold. ` +
        `Before you move, run: ${commandFor('retry', each, subscriptions)} --wait`,
    );
  }
}

export async function importFrom(file: string, { json }: Printing): Promise<void> {
  const { name, text } = await readInput(file);
  const body = parseJson({ line: 1, text }, name);
  const answer = await connect().json<{ imported: number; skipped: number }>(
    'POST',
    '/subscriptions/import',
    { body },
  );
  if (json) printJson(answer);
  else print(`Imported ${counted(answer.imported, 'subscription')}; ${answer.skipped} already here.`);
}
