import type { Command } from 'commander';
import type { ListenOptions } from './commands/listen.js';
import type { ReplayOptions } from './commands/replay.js';
import type { Printing } from './output.js';
import { addSubscriptionCommands } from './subscription-commands.js';
import {
  EVENTS_OPTION,
  FROM_OPTION,
  subcommand,
  withSigning,
  withTransform,
} from './subscriptions/options.js';

const BY_ID_OR_NAME = '\nA <subscription> is its id or its name.';

const loadReplay = (): Promise<typeof import('./commands/replay.js')> => import('./commands/replay.js');

function addReplayCommands(parent: Command): void {
  parent
    .command('start <subscription>', { isDefault: true })
    .description('Start a replay')
    .option('--since <time>', 'events received at this time or later; or an age, such as 2h')
    .option('--until <time>', 'events received before this time or age')
    .option(...EVENTS_OPTION)
    .option('--only-failed', 'only the events that are undelivered')
    .option('--dry-run', 'count the events and send none')
    .option('--wait', 'show progress until it has ended, and fail unless all was delivered')
    .option('--json', 'print JSON')
    .action(async (id: string, options: ReplayOptions) => (await loadReplay()).start(id, options));
  subcommand(parent, 'list <subscription>', 'List replays with their progress').action(
    async (id: string, options: Printing) => (await loadReplay()).list(id, options),
  );
  subcommand(parent, 'cancel <subscription> <replay>', 'Cancel a replay').action(
    async (id: string, replay: string, options: Printing) => (await loadReplay()).cancel(id, replay, options),
  );
}

function addListenCommand(program: Command): void {
  const listen = subcommand(
    program,
    'listen <source>',
    'Post events, signed, to a server on this machine, for as long as this runs',
    "stripe --forward http://localhost:3000/webhooks --events 'invoice.*'",
  )
    .requiredOption('--forward <url>', 'where to post them')
    .option(...EVENTS_OPTION)
    .option(...FROM_OPTION);
  withTransform(withSigning(listen)).action(async (source: string, options: ListenOptions) =>
    (await import('./commands/listen.js')).listen(source, options),
  );
}

export function addFanoutCommands(program: Command): void {
  const group = (name: string, description: string): Command =>
    program.command(name).description(description).addHelpText('after', BY_ID_OR_NAME);
  addSubscriptionCommands(group('subscriptions', 'Hand events on to subscribers'));
  addReplayCommands(group('replay', 'Send history to a subscriber again'));
  addListenCommand(program);
}
