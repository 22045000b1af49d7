import { within } from '../../../lib/async/deadline.js';
import type { Config } from '../../../lib/config/config.js';
import type { SubscriptionSettings } from '../../../lib/config/subscriptions.js';
import { describeError } from '../../../lib/errors.js';
import { Blocked, Guard } from '../guard.js';
import { refuse } from '../refuse.js';
import { Topic, topicFault } from '../topic.js';

const RESOLVE_MS = 10_000;

export async function checkUrl(text: string, guard: Guard): Promise<void> {
  try {
    await within(RESOLVE_MS, guard.addressesOf(new URL(text)));
  } catch (error) {
    const cause = error instanceof Blocked ? 'is refused' : 'has a host that cannot be resolved';
    refuse(`url ${cause}: ${describeError(error)}`);
  }
}

/**
 * Refuses a URL or a topic that events may not go to. With `offline` it asks neither a name server nor Kafka, so
 * that their outage cannot fail a start. Each connection is checked in full anyway.
 */
export async function checkDestination(
  { url, topic }: SubscriptionSettings,
  config: Config,
  { offline = false } = {},
): Promise<void> {
  // A URL that cannot be parsed is refused with the other settings.
  if (typeof url === 'string' && URL.canParse(url))
    await checkUrl(url, new Guard(config.fanout.egressAllow, offline ? async () => [] : undefined));
  if (typeof topic !== 'string') return;
  const fault = topicFault(topic, config);
  if (fault !== undefined) refuse(`topic ${fault}`);
  if (offline) return;
  const destination = await Topic.open(
    { topic, headers: null, auth_header_name: null },
    { secret: '' },
    config,
  );
  const { error } = await destination.check();
  await destination.destroy();
  if (error !== null) refuse(`topic cannot be used, and hooklog never creates it: ${error}`);
}
