import type { Status } from '../../api/index.js';
import type { Subscription } from '../../fanout/index.js';
import { connect } from '../api-client.js';
import { print, printJson, printTable, type Printing } from '../output.js';
import { rejectionLines } from '../rejection-lines.js';
import { subscriptionLines } from '../subscriptions/status-lines.js';
import { describeProgress, printProblems } from './projections.js';

function conclusion({ caught_up, rejected, config }: Status, areDeliveriesFailing: boolean): string {
  if (!caught_up) return 'Not caught up.';
  if (config.problem !== null) return 'The log is handled, but a change to the configuration is refused.';
  if (rejected.sources.length > 0) return 'The log is handled, but rejected requests are not in it.';
  return areDeliveriesFailing ? 'The log is handled, but not all of it is delivered.' : 'Caught up.';
}

function printStatus(status: Status, subscriptions: Subscription[]): void {
  const { consumers, sources, rejected, config } = status;
  printTable(
    ['CONSUMER', 'STATE', 'LAG', 'DEAD LETTERS', 'GENERATION', 'REBUILD'],
    consumers.map(({ name, state, lag, dead_letters, generation, rebuild }) => [
      name,
      state,
      lag,
      dead_letters,
      generation,
      rebuild && describeProgress(rebuild),
    ]),
  );
  print();
  printTable(
    ['SOURCE', 'KIND', 'LAST EVENT'],
    sources.map(({ name, kind, last_event_at }) => [name, kind, last_event_at]),
  );
  print();
  printProblems(consumers);
  for (const line of config.problem?.split('\n') ?? []) print(`configuration, not applied: ${line}`);
  if (config.needs_restart)
    print('configuration: a setting or a provider has changed that takes effect only at a restart');
  if (rejected.problem) print(`quarantine: ${rejected.problem}`);
  for (const line of rejected.sources.flatMap(rejectionLines)) print(line);
  const failing = subscriptionLines(subscriptions);
  for (const line of failing) print(line);
  print(conclusion(status, failing.length > 0));
}

export async function status({ json }: Printing): Promise<void> {
  const api = connect();
  const answer = await api.json<Status>('GET', '/status');
  if (json) printJson(answer);
  else printStatus(answer, await api.list('/subscriptions'));
}
