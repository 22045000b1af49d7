import type { Source } from '../../lib/config/sources.js';
import { Quarantine } from '../../lib/quarantine/quarantine.js';
import type { ServiceContext } from '../../lib/service.js';
import { HOUR_MS } from '../../lib/time.js';
import { Keeper } from './keeper.js';
import type { Outcome } from './outcomes.js';
import { RefusalCounter } from './refusal-counter.js';

const TRIM_EVERY_MS = HOUR_MS;

export interface Keepers {
  /** Undefined when the quarantine is turned off. */
  of(source: Source): Keeper | undefined;
  count(source: string, outcome: Outcome): void;
  stop(): Promise<void>;
}

/** Opens the quarantine behind ingest's back: ingest neither waits for it nor depends on it. */
export function startKeepers(context: ServiceContext): Keepers {
  const { config, logger } = context;
  if (config.quarantineBytes === 0)
    return { of: () => undefined, count: () => undefined, stop: () => Promise.resolve() };
  const quarantine = context.own(new Quarantine(config, logger));
  const keepers = new Map(
    config.sources.map((source) => [source, new Keeper(source, quarantine, config.quarantineBytes)]),
  );
  const counters = new Map(config.sources.map(({ name }) => [name, new RefusalCounter(name, quarantine)]));
  // A log that cannot be opened has said so itself, and a trim that fails is made up for by the next.
  const trim = (): void => void quarantine.trim().catch(() => undefined);
  trim();
  const trimming = setInterval(trim, TRIM_EVERY_MS).unref();
  return {
    of: (source) => keepers.get(source),
    count: (source, outcome) => counters.get(source)?.count(outcome),
    async stop(): Promise<void> {
      clearInterval(trimming);
      await Promise.all([...keepers.values(), ...counters.values()].map((each) => each.stop()));
    },
  };
}
