import type { Command } from 'commander';
import type { EventsOptions, TailOptions } from './commands/events.js';
import type { ExportOptions } from './commands/transfer.js';
import type { Printing } from './output.js';

function withFilters(command: Command): Command {
  return command
    .option('--source <name>', 'only this source')
    .option('--type <type>', 'only this type, such as note.created')
    .option('--key <key>', 'only this key: a group id, note:<id> or a page id');
}

export function addHistoryCommands(program: Command): void {
  withFilters(program.command('events'))
    .description('Search history, or show one event with its duplicates and deliveries')
    .argument('[id]', 'the event to show')
    .option('--since <time>', 'received at or after this ISO 8601 time, or this long ago: 30s, 15m, 2h, 7d')
    .option('--until <time>', 'received before this time, written likewise')
    .option('--limit <n>', 'at most this many', '50')
    .option('--oldest', 'oldest first')
    .option('--body', "print the event's exact bytes")
    .option('--copy <n>', 'print the bytes of its nth duplicate')
    .option('--json', 'print JSON')
    .action(async (id: string | undefined, options: EventsOptions) =>
      (await import('./commands/events.js')).events(id, options),
    );

  withFilters(program.command('tail'))
    .description('Follow events as they come')
    .option('--from-beginning', 'start with the first event in the log')
    .option('--json', 'print JSON Lines')
    .action(async (options: TailOptions) => (await import('./commands/events.js')).tail(options));

  program
    .command('export')
    .description('Write the log to a JSON Lines file, with ids, times and exact bodies')
    .argument('<file>', '- for standard output')
    .option('--redact-deleted', "blank deleted notes' titles, summaries and contents")
    .option('--json', 'print the counts as JSON')
    .action(async (file: string, options: ExportOptions) =>
      (await import('./commands/transfer.js')).exportTo(file, options),
    );

  program
    .command('import')
    .description('Check an export, then append what the log lacks of it. Subscribers get nothing')
    .argument('<file>', 'written by `hooklog export`')
    .option('--json', 'print the counts as JSON')
    .action(async (file: string, options: Printing) =>
      (await import('./commands/transfer.js')).importFrom(file, options),
    );
}
