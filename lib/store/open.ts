import { join } from 'node:path';
import type { Config } from '../config/config.js';
import { OperatorError } from '../errors.js';
import type { Store } from './store.js';

/** Opens the store that the settings name, loading only its own driver. */
export async function openStore(config: Config): Promise<Store> {
  if (config.kafka && config.databaseUrl === undefined) {
    throw new OperatorError(
      'HOOKLOG_KAFKA_BROKERS is set but HOOKLOG_DATABASE_URL is not: set both or neither',
    );
  }
  if (config.databaseUrl === undefined) {
    const { openSqliteStore } = await import('./sqlite.js');
    return openSqliteStore(join(config.dataDir, 'store.db'));
  }
  const { openPostgresStore } = await import('./postgres.js');
  return openPostgresStore(config.databaseUrl, config.namespace);
}
