#!/usr/bin/env node
import './install-providers.js';
import { setFlagsFromString } from 'node:v8';
import { Command } from 'commander';
import { describeError } from '../../lib/errors.js';
import { preload } from '../../lib/preload.js';
import { version } from '../../lib/version.js';
import type { SendOptions } from './commands/send.js';
import { addFanoutCommands } from './fanout-commands.js';
import { addHistoryCommands } from './history-commands.js';
import { exitOnOutputError, type Printing } from './output.js';
import { printable } from './printable.js';
import { addProjectionCommands } from './projection-commands.js';
import { addRecoveryCommands } from './recovery-commands.js';

// V8 counts the buffers that hold bodies against the heap's limit. With a small heap and the default growth, it
// collects the whole heap several times a second under load.
setFlagsFromString('--heap-growing-percent=200');

const JSON_OPTION = ['--json', 'print JSON'] as const;

// Each command's code is imported when it runs, so that none pays for the others' start-up.
const program = new Command('hooklog')
  .description('Receives webhooks, keeps every one in a log, and derives everything else from that log')
  .version(version)
  .showSuggestionAfterError();

program
  .command('start')
  .description('Run all services, or those named')
  .argument(
    '[service...]',
    'ingest, api, fanout, sink, or a projection: notes, readiness, deletions, pages or one of yours',
  )
  .action(async (services: string[]) => {
    preload(import.meta.url, './commands/start.js');
    await (await import('./commands/start.js')).start(services);
  });

program
  .command('init')
  .description('Make a small project with a source, a projection, a test and sample events')
  .argument('[folder]', 'where to make it (default: here)')
  .option(...JSON_OPTION)
  .action(async (folder: string | undefined, options: Printing) =>
    (await import('./commands/init.js')).init(folder, options),
  );

program
  .command('check')
  .description('Validate hooklog.yaml, your projections and the settings, and start nothing')
  .option(...JSON_OPTION)
  .action(async (options: Printing) => (await import('./commands/check.js')).check(options));

program
  .command('demo')
  .description('Start a throwaway hooklog, play both providers at it, and show the result')
  .option('--keep', 'leave it running until Ctrl-C')
  .option(...JSON_OPTION)
  .action(async (options: Printing) => (await import('./commands/demo.js')).demo(options));

program
  .command('send')
  .description('Sign events as the provider would, and post them to ingest')
  .argument('<source>', 'a declared source, such as notes')
  .argument('<file>', 'one JSON event, a JSON list of them, or JSON Lines; - for standard input')
  .option('--type <type>', 'the type of the events, for a provider that has it in a header, such as push')
  .option(
    '--header <header>',
    '"name: value", sent with each; it may be repeated',
    (header, earlier: string[] = []) => [...earlier, header],
  )
  .option('--content-type <type>', 'send the whole file as one body of this type, such as a form or XML')
  .option('--url <url>', 'where ingest is (default: from HOOKLOG_INGEST_LISTEN)')
  .option(...JSON_OPTION)
  .action(async (source: string, file: string, options: SendOptions) =>
    (await import('./commands/send.js')).send(source, file, options),
  );

program
  .command('status')
  .description('Show lag, dead letters and rebuilds, and the subscriptions that need attention')
  .option(...JSON_OPTION)
  .action(async (options: Printing) => (await import('./commands/status.js')).status(options));

program
  .command('sources')
  .description('List the sources, or show one with the steps at its provider and why requests were refused')
  .argument('[source]')
  .option(...JSON_OPTION)
  .action(async (name: string | undefined, options: Printing) =>
    (await import('./commands/sources.js')).sources(name, options),
  );

program
  .command('providers')
  .description('List the kinds that a source can have')
  .option(...JSON_OPTION)
  .action(async (options: Printing) => (await import('./commands/sources.js')).providers(options));

addProjectionCommands(program);

program
  .command('gaps')
  .description('Deal with records that the log has lost')
  .command('accept')
  .description('Let a consumer, and its rebuilds, go on without them')
  .argument('<consumer>')
  .option(...JSON_OPTION)
  .action(async (consumer: string, options: Printing) =>
    (await import('./commands/gaps.js')).acceptGaps(consumer, options),
  );

addFanoutCommands(program);
addHistoryCommands(program);
addRecoveryCommands(program);

process.stdout.on('error', exitOnOutputError);

try {
  await program.parseAsync();
} catch (error) {
  for (const line of describeError(error).split('\n')) console.error(`hooklog: ${printable(line)}`);
  process.exitCode = 1;
}
// A connection to a server that has stalled must not keep a finished command alive.
process.stdout.write('', () => process.exit());
