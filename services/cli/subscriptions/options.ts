// The options that several subscription commands share. Every command loads this file, so it imports little.
import { InvalidArgumentError, Option, type Command } from 'commander';

/** For each choice of `--unset`: the API's field, and the value that resets it. */
export const RESETS = {
  'auth-header': ['auth_header', null],
  batch: ['batch', null],
  events: ['events', ['*']],
  'expires-after': ['expires_after_seconds', null],
  header: ['headers', null],
  'max-in-flight': ['max_in_flight', null],
  ordered: ['ordered', false],
  rate: ['rate_per_second', null],
  'retry-schedule': ['retry_schedule_seconds', null],
  'signed-url': ['signed_url', null],
  signing: ['signing', 'provider'],
  timeout: ['timeout_seconds', null],
  transform: ['transform', null],
} as const;

export type Unsettable = keyof typeof RESETS;

export const EVENTS_OPTION = [
  '--events <list>',
  'types or prefixes with commas between them, or rules as JSON',
] as const;

export const FROM_OPTION = [
  '--from <when>',
  'now (the default), beginning, a time, or an age such as 2h',
] as const;

export function number(text: string): number {
  if (!/^\d+(\.\d+)?$/.test(text.trim())) throw new InvalidArgumentError('Give a number.');
  return Number(text);
}

/** A command that can print JSON. Each example is what follows its name on a command line. */
export function subcommand(
  parent: Command,
  usage: string,
  description: string,
  ...examples: string[]
): Command {
  const command = parent.command(usage).description(description).option('--json', 'print JSON');
  if (examples.length === 0) return command;
  const names = [parent.parent?.name(), parent.name(), command.name()].filter(Boolean).join(' ');
  const lines = examples.map((example) => `  ${names} ${example}`);
  return command.addHelpText('after', `\nExample${lines.length > 1 ? 's' : ''}:\n${lines.join('\n')}`);
}

export function withTransform(command: Command): Command {
  return command
    .option('--transform <expression>', 'JSONata, whose result is sent in place of the body')
    .addOption(
      new Option('--transform-file <file>', 'the same from a file; - for standard input').conflicts(
        'transform',
      ),
    );
}

export function withSigning(command: Command): Command {
  return command
    .option('--secret <secret>', 'a signing secret of your own; other users can see it in ps')
    .addOption(
      new Option('--secret-file <file>', 'the same from a file; - for standard input').conflicts('secret'),
    )
    .addOption(
      new Option(
        '--signing <scheme>',
        'sign as the provider does (the default), or by Standard Webhooks',
      ).choices(['provider', 'standard']),
    );
}

/** The options of both `create` and `update`. */
export function withSettings(command: Command): Command {
  command
    .option('--url <url>', 'where its events go, for the type http')
    .option('--topic <topic>', 'where its events go, for the type kafka')
    .option(...EVENTS_OPTION);
  return withTransform(withSigning(command))
    .option('--auth-header <header>', '"name: value", sent with every delivery')
    .option(
      '--header <header>',
      '"name: value", added to its fixed headers; it may be repeated',
      (header, earlier: string[] = []) => [...earlier, header],
    )
    .option('--signed-url <url>', 'the URL that the handler believes it has, for providers that sign it')
    .option('--ordered', 'send the events of one key one at a time, in order')
    .option('--no-ordered', 'send events in any order (the default)')
    .option('--batch <n>', 'send up to so many events in one request', number)
    .option('--batch-wait <seconds>', 'how long a batch may wait to fill (default: 1)', number)
    .option('--expires-after <seconds>', 'delete a pull subscription that is not pulled for so long', number)
    .option('--retry-schedule <seconds>', 'the delays between attempts, with commas between them', (text) =>
      text === '' ? [] : text.split(',').map(number),
    )
    .option('--timeout <seconds>', "how long an answer may take (default: the provider's)", number)
    .option('--max-in-flight <n>', 'deliveries under way at once (default for http: 32)', number)
    .option('--rate <per second>', 'requests a second (default: no limit)', number);
}
