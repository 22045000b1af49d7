// A subscription's test: the provider's ping or challenge, or for a topic a look at whether it exists.
import { clock } from '../../../lib/clock.js';
import type { Config } from '../../../lib/config/config.js';
import { RequestError } from '../../../lib/errors.js';
import { providerFor } from '../../../lib/providers/registry.js';
import type { Store } from '../../../lib/store/store.js';
import { isoTime } from '../../../lib/time.js';
import { batchMessage } from '../batch.js';
import type { AttemptView } from '../delivery-log.js';
import { Guard } from '../guard.js';
import { NO_HOLD } from '../hold.js';
import { failureOf, isSuccess, snippetOf, type Attempt } from '../policy.js';
import type { SubscriptionRow } from '../tables.js';
import { Topic } from '../topic.js';
import { Vault, type Secrets } from '../vault.js';
import { changeSubscription, FRESH_START } from './change.js';
import { findSubscription, showSubscription, type Subscription } from './queries.js';

export type Probed = Subscription & { ok: boolean; attempt: AttemptView };

interface Outcome {
  attempt: Attempt;
  error: string | null;
}

function afterChallenge(
  { disabled, verified }: SubscriptionRow,
  { attempt, error }: Outcome,
): Partial<SubscriptionRow> {
  if (error !== null) return { last_error: `the challenge failed: ${error}`, last_error_at: attempt.at };
  return {
    verified: 1,
    ...(disabled ? FRESH_START : {}),
    ...(verified ? {} : { last_error: null, last_error_at: null }),
  };
}

async function probeTopic(row: SubscriptionRow, secrets: Secrets, config: Config): Promise<Outcome> {
  const topic = await Topic.open(row, secrets, config);
  const attempt = await topic.check();
  await topic.destroy();
  return { attempt, error: attempt.error };
}

/** A 2xx confirms the URL, and a challenge that passes makes a pending or disabled subscription active. */
async function probeUrl(
  store: Store,
  row: SubscriptionRow,
  secrets: Secrets,
  config: Config,
): Promise<Outcome> {
  const rules = providerFor({ kind: row.kind, overrides: secrets.overrides }).sender;
  const probe = rules.probe(row.id, clock.wall());
  let { message } = probe;
  if (row.batch_events !== null && !rules.demandsProof) {
    // A handler of batches expects a list.
    const payload = {
      seq: clock.wall(),
      event_id: message.id,
      type: message.type,
      key: '',
      source: row.source,
      replay: null,
      headers: undefined,
    };
    message = batchMessage(row.id, [
      { payload, body: message.body, contentType: message.contentType ?? null },
    ]);
  }
  const { Endpoint } = await import('../endpoint.js');
  const endpoint = new Endpoint(row, secrets, new Guard(config.fanout.egressAllow));
  // Without it a server may compress its answer (RFC 9110, 12.5.3), and a challenge could not be found in it.
  const headers = { ...message.headers, 'accept-encoding': 'identity' };
  const attempt = await new Promise<Attempt>((resolve) =>
    endpoint.post({ ...message, headers }, null, resolve),
  );
  await endpoint.destroy();

  const outcome = { attempt, error: failureOf(attempt) ?? probe.faultIn(attempt.text ?? '') ?? null };
  const endsHold = isSuccess(attempt.status) && (!row.confirmed || row.hold_reason === 'down');
  if (!endsHold && !rules.demandsProof) return outcome;
  await changeSubscription(store, row.id, (latest) => {
    // The URL may have been changed meanwhile, and this says nothing of the new one.
    if (latest.url !== row.url) return {};
    return {
      ...(endsHold ? { confirmed: 1, ...NO_HOLD } : {}),
      ...(rules.demandsProof ? afterChallenge(latest, outcome) : {}),
    };
  });
  return outcome;
}

export async function probeSubscription(store: Store, config: Config, id: string): Promise<Probed> {
  const row = await findSubscription(store, id);
  if (row.type === 'pull')
    throw new RequestError('conflict', 'a subscription of the type pull has no URL to test');
  const secrets = new Vault(config.encryptionKey).open(row);
  const { attempt, error } = await (row.type === 'kafka'
    ? probeTopic(row, secrets, config)
    : probeUrl(store, row, secrets, config));
  const { at, status: response_status, latencyMs: latency_ms } = attempt;
  return {
    ...(await showSubscription(store, id)),
    ok: error === null,
    attempt: { at: isoTime(at), response_status, response_snippet: snippetOf(attempt), latency_ms, error },
  };
}
