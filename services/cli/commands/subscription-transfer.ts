import { writeFile } from 'node:fs/promises';
import { describeError, OperatorError } from '../../../lib/errors.js';
import { connect } from '../api-client.js';
import { parseJson } from '../event-file.js';
import { readInput } from '../input.js';
import { counted, print, printJson, type Printing } from '../output.js';

export async function exportTo(file: string, { json }: Printing): Promise<void> {
  const bundle = await connect().json<{ subscriptions: unknown[] }>('GET', '/subscriptions/export');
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
