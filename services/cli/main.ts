#!/usr/bin/env node
import { Command } from 'commander';
import { describeError } from '../../lib/errors.js';
import { version } from '../../lib/version.js';

// Each command's code is imported when it runs, so that none pays for the others' start-up.
const program = new Command('hooklog')
  .description('Receives webhooks, keeps every one in a log, and derives everything else from that log')
  .version(version)
  .showSuggestionAfterError();

program
  .command('start')
  .description('Run all services, or those named')
  .argument('[service...]', 'ingest, api, or a consumer such as notes, readiness or deletions')
  .action(async (services: string[]) => (await import('./commands/start.js')).start(services));

try {
  await program.parseAsync();
} catch (error) {
  for (const line of describeError(error).split('\n')) console.error(`hooklog: ${line}`);
  process.exitCode = 1;
}
// A connection to a server that has stalled must not keep a finished command alive.
process.stdout.write('', () => process.exit());
