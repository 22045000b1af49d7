import { loadConfig } from '../../../lib/config/load.js';
import { localUrl } from '../../../lib/config/parsers.js';
import { sourceNamed } from '../../../lib/config/sources.js';
import { describeError, OperatorError } from '../../../lib/errors.js';
import { eventsIn } from '../event-file.js';
import { readInput } from '../input.js';
import { counted, print, printJson, type Printing } from '../output.js';
import { poster } from '../poster.js';

const CONNECTIONS = 32;

export async function send(
  sourceName: string,
  file: string,
  { url, json }: Printing & { url?: string },
): Promise<void> {
  const config = loadConfig();
  const post = poster(sourceNamed(config.sources, sourceName), url ?? localUrl(config.ingestListen));
  const { name, text } = await readInput(file);
  const events = eventsIn(text, name);

  const queue = events.values();
  let sent = 0;
  let failure: string | undefined;
  async function work(): Promise<void> {
    for (const { line, text } of queue) {
      if (failure !== undefined) return;
      await post(Buffer.from(text)).then(
        () => sent++,
        (error: unknown) => (failure ??= `${name}, line ${line}: ${describeError(error)}`),
      );
    }
  }
  await Promise.all(Array.from({ length: CONNECTIONS }, work));

  if (failure !== undefined) {
    throw new OperatorError(
      `${failure} (${sent} of ${events.length} stored; sending the file again is safe)`,
    );
  }
  if (json) printJson({ source: sourceName, sent });
  else print(`Sent ${counted(sent, 'event')} to ${sourceName}.`);
}
