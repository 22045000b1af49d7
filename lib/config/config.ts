import { resolve } from 'node:path';
import { clock } from '../clock.js';
import { OperatorError } from '../errors.js';
import { databaseUrl } from './database-url.js';
import { readFanout, type FanoutSettings } from './fanout.js';
import { readNamedConfigFile, type ConfigFile } from './file.js';
import { readKafka, readRegistry, type KafkaSettings, type RegistrySettings } from './kafka.js';
import { address, flag, integer, localUrl, matching, oneOf, url, type Address } from './parsers.js';
import { Settings, type Environment } from './settings.js';
import { readSink, type SinkSettings } from './sink.js';
import { BODY_BYTES, readSources, type Source } from './sources.js';
import type { DeclaredSubscription } from './subscriptions.js';
import type { Fault } from './yaml-file.js';

const MIB = 1024 * 1024;
const LOG_LEVELS = ['debug', 'info', 'warn', 'error', 'silent'] as const;

/** What became of the latest change to the configuration's files. */
export interface ReloadState {
  /** When the settings that serve were read. */
  loadedAt: number;
  /** Why the latest change is refused. */
  problem: string | null;
  /** Whether a setting has changed that only a start reads. */
  needsRestart: boolean;
}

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
  /** The absolute path of `hooklog.yaml`. Undefined when there is none. */
  configFile: string | undefined;
  sources: Source[];
  subscriptions: DeclaredSubscription[];
  /** The absolute paths of the files of users' providers. */
  providers: string[];
  /** The files that the settings were read from, or would be if they existed. */
  files: string[];
  /** Whether `.env` sets anything. */
  usesEnvFile: boolean;
  reload: ReloadState;
  /** The absolute paths of the files of users' projections. */
  projections: string[];
  /** For messages: where each of those paths is listed, as in `hooklog.yaml:7`. */
  projectionOrigins: Record<string, string>;
  /** A user's projection is stopped if one call takes longer, or its process holds more. */
  projectionLimits: { seconds: number; memoryBytes: number };
  fanout: FanoutSettings;
  /** The largest body that any source takes. */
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
  /** The `HOOKLOG_*` variables that are set but are not settings of hooklog. */
  unknownSettings: string[];
}

const LIVE = [
  'sources',
  'subscriptions',
  'providers',
  'publicUrl',
  'adminToken',
  'readToken',
  'configFile',
  'files',
  'usesEnvFile',
  'reload',
] as const;

/** The settings that change while hooklog runs. A service reads them from its `Config` each time that it needs one. */
export type LiveSettings = Pick<Config, (typeof LIVE)[number]>;

export function liveSettingsOf(config: Config): LiveSettings {
  return Object.fromEntries(LIVE.map((name) => [name, config[name]])) as LiveSettings;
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

export function describeFault({ file, line, message }: Fault): string {
  return file === undefined ? message : `${file}${line === undefined ? '' : `:${line}`}: ${message}`;
}

/** Its message lists every fault, a line each. */
export class ConfigError extends OperatorError {
  constructor(readonly faults: readonly Fault[]) {
    super(faults.map(describeFault).join('\n'));
  }
}

/** Throws a `ConfigError`. By default the only config file that is read is one that `HOOKLOG_CONFIG` names. */
export function parseConfig(
  environment: Environment,
  readFile: (settings: Settings) => ConfigFile = readNamedConfigFile,
): Config {
  const settings = new Settings(environment);
  const file = readFile(settings);
  const adminListen = settings.get('ADMIN_LISTEN', address) ?? { host: '127.0.0.1', port: 8081 };
  const usualBodyBytes = settings.get('MAX_BODY_BYTES', integer(...BODY_BYTES)) ?? 5 * MIB;
  const publicUrl = settings.get('PUBLIC_URL', url('http', 'https'))?.replace(/\/+$/, '');
  const sources = [...file.sources, ...readSources(settings)].map((source) => ({
    ...source,
    maxBodyBytes: source.maxBodyBytes ?? usualBodyBytes,
    publicUrl: source.publicUrl ?? (publicUrl && `${publicUrl}/webhooks/${source.name}`),
  }));
  const maxBodyBytes = sources.reduce((most, source) => Math.max(most, source.maxBodyBytes), usualBodyBytes);
  const config: Config = {
    dataDir: dataDirOf(settings),
    namespace: settings.get('NAMESPACE', namespace) ?? 'hooklog',
    logLevel: settings.get('LOG_LEVEL', oneOf(LOG_LEVELS)) ?? 'info',
    ingestListen: settings.get('INGEST_LISTEN', address) ?? { host: '127.0.0.1', port: 8080 },
    publicUrl,
    adminListen,
    adminUrl: settings.get('ADMIN_URL', url('http', 'https')) ?? localUrl(adminListen),
    adminToken: settings.secret('ADMIN_TOKEN', token),
    readToken: settings.secret('READ_TOKEN', token),
    encryptionKey: settings.secret('ENCRYPTION_KEY', key),
    configFile: file.path,
    sources,
    subscriptions: file.subscriptions,
    providers: file.providers,
    usesEnvFile: false,
    reload: { loadedAt: clock.wall(), problem: null, needsRestart: false },
    projections: [...file.projections.keys()],
    projectionOrigins: Object.fromEntries(file.projections),
    projectionLimits: {
      seconds: settings.get('PROJECTION_TIMEOUT_SECONDS', integer(1, 60)) ?? 5,
      memoryBytes:
        settings.get('PROJECTION_MEMORY_BYTES', integer(256 * MIB, 65_536 * MIB)) ??
        Math.max(768 * MIB, 24 * maxBodyBytes),
    },
    fanout: readFanout(settings),
    maxBodyBytes,
    quarantineBytes: settings.get('QUARANTINE_BYTES', integer(0, 1024 * MIB)) ?? 64 * MIB,
    kafka: readKafka(settings),
    allowFiniteRetention: settings.get('ALLOW_FINITE_RETENTION', flag) ?? false,
    registry: readRegistry(settings),
    databaseUrl: settings.secret('DATABASE_URL', databaseUrl),
    sink: readSink(settings),
    unknownSettings: settings.unknown(),
    files: [...settings.files],
  };
  if (config.readToken !== undefined && config.readToken === config.adminToken) {
    settings.fault('READ_TOKEN', 'must differ from HOOKLOG_ADMIN_TOKEN');
  }
  // Ingest would acknowledge events into an embedded log that no consumer of that store may read.
  if (settings.isSet('DATABASE_URL') && !settings.isSet('KAFKA_BROKERS')) {
    settings.fault('DATABASE_URL', 'is set but HOOKLOG_KAFKA_BROKERS is not: set both or neither');
  }
  const faults = [...file.faults, ...settings.faults.map((message) => ({ message }))];
  if (faults.length > 0) throw new ConfigError(faults);
  return config;
}
