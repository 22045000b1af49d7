import { BaseSequencer, type TestSpecification } from 'vitest/node';

/** The files that take longest, roughly in order. */
const SLOWEST = [
  'faults/faults',
  'console/questions',
  'fanout/replay',
  'fanout/delivery',
  'fanout/faults',
  'fanout/holds',
  'fanout/ordered',
  'console/subscriptions',
  'log/own-broker',
  'projections/running',
  'recovery/catchup',
  'spine/gaps',
  'spine/startup',
  'spine/consumers',
  'spine/lifecycle',
  'spine/rebuild',
  'spine/cluster',
  'secure/secure',
  'package',
];

function rankOf({ moduleId }: TestSpecification): number {
  const rank = SLOWEST.findIndex((name) => moduleId.endsWith(`/test/${name}.test.ts`));
  return rank < 0 ? SLOWEST.length : rank;
}

/**
 * Starts the slowest files first, so that the run does not end with one worker busy and the other idle. In a fresh
 * checkout vitest knows only the files' sizes, and some of the slowest are short.
 */
export class SlowestFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    return (await super.sort(files)).sort((a, b) => rankOf(a) - rankOf(b));
  }
}
