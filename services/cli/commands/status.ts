import { loadConfig } from '../../../lib/config/load.js';
import type { Status } from '../../api/index.js';
import { ApiClient } from '../api-client.js';
import { print, printJson, printTable, type Printing } from '../output.js';

function printStatus({ caught_up, consumers, sources }: Status): void {
  printTable(
    ['CONSUMER', 'STATE', 'LAG', 'DEAD LETTERS', 'GENERATION', 'REBUILD'],
    consumers.map(({ name, state, lag, dead_letters, generation, rebuild }) => [
      name,
      state,
      lag,
      dead_letters,
      generation,
      rebuild && `${rebuild.done} of ${rebuild.total}`,
    ]),
  );
  print();
  printTable(
    ['SOURCE', 'KIND', 'LAST EVENT'],
    sources.map(({ name, kind, last_event_at }) => [name, kind, last_event_at]),
  );
  print();
  for (const { name, problem, rebuild } of consumers) {
    if (problem) print(`${name}: ${problem}`);
    if (rebuild?.problem) print(`${name}'s rebuild: ${rebuild.problem}`);
  }
  print(caught_up ? 'Caught up.' : 'Not caught up.');
}

export async function status({ json }: Printing): Promise<void> {
  const answer = await new ApiClient(loadConfig()).json<Status>('GET', '/status');
  if (json) printJson(answer);
  else printStatus(answer);
}
