import { resolve } from 'node:path';
import { OperatorError } from '../errors.js';
import { readFanout, type FanoutSettings } from './fanout.js';
import { readKafka, readRegistry, type KafkaSettings, type RegistrySettings } from './kafka.js';
import { address, flag, integer, localUrl, matching, oneOf, url, type Address } from './parsers.js';
import { Settings, type Environment } from './settings.js';
import { readSink, type SinkSettings } from './sink.js';
import { readSources, type Source } from './sources.js';

const MIB = 1024 * 1024;
const LOG_LEVELS = ['debug', 'info', 'warn', 'error', 'silent'] as const;

/** Plain data, so that it can be handed to a thread. */
export interface Config {
  dataDir: string;
  namespace: string;
  logLevel: (typeof LOG_LEVELS)[number];
  ingestListen: Address;
  /** Where providers reach ingest, for the console to show. */
  publicUrl: string | undefined;
  adminListen: Address;
  /** Where commands find the API. */
  adminUrl: string;
  adminToken: string | undefined;
  readToken: string | undefined;
  /** 32 bytes, in base64. */
  encryptionKey: string | undefined;
  sources: Source[];
  fanout: FanoutSettings;
  maxBodyBytes: number;
  /** How much of each source's rejected requests is kept. 0 keeps none. */
  quarantineBytes: number;
  /** Undefined when the log is embedded. */
  kafka: KafkaSettings | undefined;
  allowFiniteRetention: boolean;
  registry: RegistrySettings | undefined;
  /** Undefined when the store is embedded. */
  databaseUrl: string | undefined;
  /** Undefined when the sink is off. */
  sink: SinkSettings | undefined;
  /** `HOOKLOG_*` variables that mean nothing to us. */
  unknownSettings: string[];
}

const token = matching(/^[\x21-\x7e]+$/, 'printable ASCII without spaces');
const key = matching(/^[A-Za-z0-9+/_-]{43}=?$/, 'the base64 of 32 bytes (openssl rand -base64 32)');
const namespace = matching(
  /^(?!pg_)[A-Za-z0-9][\w-]{0,62}$/,
  '1 to 63 letters, digits, underscores and dashes',
);

export function dataDirOf(settings: Settings): string {
  return resolve(settings.get('DATA_DIR', String) ?? '.hooklog');
}

/** Throws one error that lists every fault, a line each. */
export function parseConfig(environment: Environment): Config {
  const settings = new Settings(environment);
  const adminListen = settings.get('ADMIN_LISTEN', address) ?? { host: '127.0.0.1', port: 8081 };
  const config: Config = {
    dataDir: dataDirOf(settings),
    namespace: settings.get('NAMESPACE', namespace) ?? 'hooklog',
    logLevel: settings.get('LOG_LEVEL', oneOf(LOG_LEVELS)) ?? 'info',
    ingestListen: settings.get('INGEST_LISTEN', address) ?? { host: '127.0.0.1', port: 8080 },
    publicUrl: settings.get('PUBLIC_URL', url('http', 'https'))?.replace(/\/+$/, ''),
    adminListen,
    adminUrl: settings.get('ADMIN_URL', url('http', 'https')) ?? localUrl(adminListen),
    adminToken: settings.secret('ADMIN_TOKEN', token),
    readToken: settings.secret('READ_TOKEN', token),
    encryptionKey: settings.secret('ENCRYPTION_KEY', key),
    sources: readSources(settings),
    fanout: readFanout(settings),
    maxBodyBytes: settings.get('MAX_BODY_BYTES', integer(1024, 64 * MIB)) ?? 5 * MIB,
    quarantineBytes: settings.get('QUARANTINE_BYTES', integer(0, 1024 * MIB)) ?? 64 * MIB,
    kafka: readKafka(settings),
    allowFiniteRetention: settings.get('ALLOW_FINITE_RETENTION', flag) ?? false,
    registry: readRegistry(settings),
    databaseUrl: settings.secret('DATABASE_URL', url('postgres', 'postgresql')),
    sink: readSink(settings),
    unknownSettings: settings.unknown(),
  };
  if (config.readToken !== undefined && config.readToken === config.adminToken) {
    settings.fault('READ_TOKEN', 'must differ from HOOKLOG_ADMIN_TOKEN');
  }
  // Ingest would acknowledge events into an embedded log that no consumer of that store may read.
  if (settings.isSet('DATABASE_URL') && !settings.isSet('KAFKA_BROKERS')) {
    settings.fault('DATABASE_URL', 'is set but HOOKLOG_KAFKA_BROKERS is not: set both or neither');
  }
  if (settings.faults.length > 0) throw new OperatorError(settings.faults.join('\n'));
  return config;
}
