import { describe, expect, it } from 'vitest';
import { parseConfig } from '../../lib/config/config.js';

describe('a setting that would otherwise be ignored', () => {
  it.each(['KAFKA_BROKERS', 'NAMESPACE', 'DATA_DIR', 'KAFKA_SASL_USERNAME'])(
    'is refused when %s, which is no secret, is given as a file',
    (name) => {
      expect(() => parseConfig({ [`HOOKLOG_${name}_FILE`]: '/run/secrets/value' })).toThrow(
        `HOOKLOG_${name}_FILE is not read, since only secrets come from files: set HOOKLOG_${name}`,
      );
    },
  );

  it('is refused when a client certificate is given as text', () => {
    const environment = { HOOKLOG_KAFKA_TLS_CERT: 'pem', HOOKLOG_KAFKA_TLS_KEY: 'pem' };
    expect(() => parseConfig(environment)).toThrow('HOOKLOG_KAFKA_TLS_CERT_FILE and');
  });
});
