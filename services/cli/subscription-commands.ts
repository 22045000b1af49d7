import { Option, type Command } from 'commander';
import type { BlockedOptions, DeliveryOptions, RetryOptions, SkipOptions } from './commands/deliveries.js';
import type { PreviewOptions } from './commands/preview.js';
import type { FinishOptions, PullOptions } from './commands/pull.js';
import type { ListOptions } from './commands/subscriptions.js';
import type { Printing } from './output.js';
import {
  FROM_OPTION,
  number,
  RESETS,
  subcommand,
  withSettings,
  withTransform,
} from './subscriptions/options.js';
import type { SettingOptions } from './subscriptions/settings.js';

const loadSubscriptions = (): Promise<typeof import('./commands/subscriptions.js')> =>
  import('./commands/subscriptions.js');
const loadDeliveries = (): Promise<typeof import('./commands/deliveries.js')> =>
  import('./commands/deliveries.js');
const loadPull = (): Promise<typeof import('./commands/pull.js')> => import('./commands/pull.js');
const loadTransfer = (): Promise<typeof import('./commands/subscription-transfer.js')> =>
  import('./commands/subscription-transfer.js');

function addSettingCommands(parent: Command): void {
  const create = subcommand(
    parent,
    'create',
    "Subscribe a URL, pulling workers or a topic to a source's events",
    '--name billing --source stripe --url https://billing.example.com/hook --ordered',
    `--name reports --source stripe --type pull --events '{"type": "invoice.*", "where": {"data.object.total": {"gte": 10000}}}'`,
  )
    .requiredOption('--name <name>', 'what to call it')
    .requiredOption('--source <source>', 'whose events it gets')
    .addOption(
      new Option('--type <type>', 'how it gets them (default: http)').choices(['http', 'pull', 'kafka']),
    )
    .option(...FROM_OPTION)
    .option('--paused', 'start paused');
  withSettings(create).action(async (options: SettingOptions) => (await loadSubscriptions()).create(options));

  subcommand(parent, 'list', 'List subscriptions')
    .option('--source <source>', "only this source's")
    .addOption(
      new Option('--status <status>', 'only these').choices(['pending', 'active', 'paused', 'failed']),
    )
    .action(async (options: ListOptions) => (await loadSubscriptions()).list(options));

  subcommand(parent, 'show <subscription>', 'Show a subscription').action(
    async (id: string, options: Printing) => (await loadSubscriptions()).show(id, options),
  );

  const update = subcommand(
    parent,
    'update <subscription>',
    'Change a subscription',
    "billing --batch 100 --header 'x-team: billing' --unset transform",
  ).option('--name <name>', 'what to call it');
  withSettings(update)
    .addOption(new Option('--unset <option...>', 'go back to the default').choices(Object.keys(RESETS)))
    .action(async (id: string, options: SettingOptions) => (await loadSubscriptions()).update(id, options));

  subcommand(parent, 'delete <subscription>', 'Delete a subscription, its backlog and its log').action(
    async (id: string, options: Printing) => (await loadSubscriptions()).remove(id, options),
  );

  for (const [action, description] of [
    ['pause', 'Stop sending, and keep the backlog'],
    ['resume', 'Send again after a pause, or after being disabled'],
    ['verify', "Send AnyNote's challenge again"],
    ['test', "Send the provider's ping or challenge, and show the answer"],
    ['rotate-token', "Replace the subscribing team's token"],
  ] as const) {
    subcommand(parent, `${action} <subscription>`, description).action(
      async (id: string, options: Printing) => (await loadSubscriptions()).act(id, action, options),
    );
  }

  subcommand(parent, 'rotate-secret <subscription>', 'Replace the signing secret')
    .option('--at-once', 'stop signing with the old one now, not in 24 hours')
    .action(async (id: string, options: Printing & { atOnce?: boolean }) =>
      (await loadSubscriptions()).act(id, 'rotate-secret', options, { at_once: options.atOnce }),
    );

  withTransform(
    subcommand(
      parent,
      'preview <source> <event>',
      'Print what a transform makes of a stored event, and send nothing',
      `stripe evt_123 --transform '{"id": $event.id, "total": data.object.total}'`,
    ),
  ).action(async (source: string, eventId: string, options: PreviewOptions) =>
    (await import('./commands/preview.js')).preview(source, eventId, options),
  );
}

function addIncidentCommands(parent: Command): void {
  subcommand(
    parent,
    'deliveries <subscription>',
    'Search its deliveries, newest first',
    'billing --undelivered --since 2h',
  )
    .option('--event <id>', "only this event's")
    .addOption(
      new Option('--status <status>', 'only these').choices(['pending', 'delivered', 'failed', 'skipped']),
    )
    .option('--undelivered', 'only those whose event the subscriber still lacks')
    .option('--since <time>', 'queued at this time or later; or an age, such as 2h')
    .option('--until <time>', 'queued before this time or age')
    .option('--limit <n>', 'at most so many', number, 50)
    .action(async (id: string, options: DeliveryOptions) => (await loadDeliveries()).deliveries(id, options));

  subcommand(
    parent,
    'retry <subscription> [event]',
    'Send now all that is undelivered or waits for a retry, or one event',
    'billing --wait',
    'billing evt_123',
  )
    .option('--wait', 'wait for the attempts, and fail if anything is still undelivered or retrying')
    .action(async (id: string, eventId: string | undefined, options: RetryOptions) =>
      (await loadDeliveries()).retry(id, eventId, options),
    );

  subcommand(
    parent,
    'skip <subscription> [event]',
    'Give up on a pending or undelivered event, and free its key',
    'billing evt_123',
    'billing --all',
  )
    .option('--all', 'write off every undelivered event')
    .action(async (id: string, eventId: string | undefined, options: SkipOptions) =>
      (await loadDeliveries()).skip(id, eventId, options),
    );

  subcommand(
    parent,
    'blocked <subscription>',
    "List the events that hold up an ordered subscription's keys",
    'billing',
  )
    .option('--limit <n>', 'at most so many', number, 50)
    .action(async (id: string, options: BlockedOptions) => (await loadDeliveries()).blocked(id, options));
}

function addPullCommands(parent: Command): void {
  subcommand(
    parent,
    'pull <subscription>',
    'Lease the next events of a pull subscription, and print them as JSON lines',
    'reports --max 10 --wait 30 --ack >> events.jsonl',
  )
    .option('--max <n>', 'at most so many (default: 100)', number)
    .option('--wait <seconds>', 'how long to wait for a first event (default: 0)', number)
    .option('--lease <seconds>', 'how long you have to ack (default: 60)', number)
    .option('--ack', 'ack them once they are printed')
    .action(async (id: string, options: PullOptions) => (await loadPull()).pull(id, options));

  subcommand(
    parent,
    'ack <subscription> <receipt...>',
    'Finish pulled events',
    'reports 5f0c2a9be4d1738a60c4b2e7.1f',
  ).action(async (id: string, receipts: string[], options: FinishOptions) =>
    (await loadPull()).finish('ack', id, receipts, options),
  );

  subcommand(
    parent,
    'nack <subscription> <receipt...>',
    'Give pulled events back, to be retried',
    "reports 5f0c2a9be4d1738a60c4b2e7.1f --reason 'the database is down'",
  )
    .option('--reason <text>', 'for the delivery log')
    .action(async (id: string, receipts: string[], options: FinishOptions) =>
      (await loadPull()).finish('nack', id, receipts, options),
    );
}

function addTransferCommands(parent: Command): void {
  subcommand(
    parent,
    'export <file>',
    'Write all subscriptions to a file, with their secrets still encrypted',
  ).action(async (file: string, options: Printing) => (await loadTransfer()).exportTo(file, options));
  subcommand(
    parent,
    'import <file>',
    'Add the subscriptions of an export; needs the same encryption key',
  ).action(async (file: string, options: Printing) => (await loadTransfer()).importFrom(file, options));
}

export function addSubscriptionCommands(parent: Command): void {
  addSettingCommands(parent);
  addIncidentCommands(parent);
  addPullCommands(parent);
  addTransferCommands(parent);
}
