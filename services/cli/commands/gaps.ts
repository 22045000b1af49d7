import { describeGap, type Gap } from '../../../lib/consumer/gaps.js';
import { connect } from '../api-client.js';
import { print, printJson, type Printing } from '../output.js';

export async function acceptGaps(consumer: string, { json }: Printing): Promise<void> {
  const path = `/consumers/${encodeURIComponent(consumer)}/accept-gaps`;
  const answer = await connect().json<{ accepted: Gap[] }>('POST', path);
  if (json) return printJson(answer);
  if (answer.accepted.length === 0) return print(`${consumer} has no gap.`);
  for (const gap of answer.accepted) print(`Accepted: ${describeGap(gap)}.`);
  print(`${consumer} goes on. A rebuild of it will hold only what the log still has.`);
}
