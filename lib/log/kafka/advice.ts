import type { KafkaSettings } from '../../config/kafka.js';

/**
 * What to look at when a first connection has failed with `cause`. A broker that wants TLS or SASL only hangs
 * up on a client without them, so the cause alone would send the operator to the network.
 */
export function adviceOn(cause: string, { tls, sasl }: KafkaSettings): string | undefined {
  if (cause.includes('requested SASL mechanism')) return 'check HOOKLOG_KAFKA_SASL_MECHANISM';
  if (/authentication failed/i.test(cause))
    return 'check HOOKLOG_KAFKA_SASL_USERNAME and HOOKLOG_KAFKA_SASL_PASSWORD';
  if (/alert.*certificate/.test(cause)) return 'check HOOKLOG_KAFKA_TLS_CERT_FILE';
  if (cause.includes('certificate')) return "check HOOKLOG_KAFKA_TLS_CA_FILE and the broker's name";
  if (cause.includes('AUTHORIZATION_FAILED')) return 'docs/operations.md lists the ACLs that hooklog needs';
  if (!cause.includes('Closed connection')) return undefined;
  const lacking = [!tls && 'HOOKLOG_KAFKA_TLS=true', !sasl && 'the HOOKLOG_KAFKA_SASL_* settings'];
  return tls && sasl ? undefined : `the broker may need ${lacking.filter(Boolean).join(' or ')}`;
}
