import { address, commaSeparated, flag, integer, matching, oneOf, url } from './parsers.js';
import { fileText, type Settings } from './settings.js';

const MECHANISMS = ['plain', 'scram-sha-256', 'scram-sha-512'] as const;

type Sasl<Mechanism = (typeof MECHANISMS)[number]> = Mechanism extends string
  ? { mechanism: Mechanism; username: string; password: string }
  : never;

export interface KafkaSettings {
  brokers: string[];
  topic: string | undefined;
  tls: { ca?: string; cert?: string; key?: string } | undefined;
  sasl: Sasl | undefined;
  sessionTimeoutMs: number;
}

export interface RegistrySettings {
  url: string;
  username: string | undefined;
  password: string | undefined;
}

function broker(text: string): string {
  address(text);
  return text;
}

function readTls(settings: Settings): KafkaSettings['tls'] {
  const enabled = settings.get('KAFKA_TLS', flag);
  const ca = settings.get('KAFKA_TLS_CA_FILE', fileText);
  const cert = settings.get('KAFKA_TLS_CERT_FILE', fileText);
  const key = settings.secret('KAFKA_TLS_KEY', String);
  if (settings.isSet('KAFKA_TLS_CERT_FILE') !== settings.isSet('KAFKA_TLS_KEY')) {
    settings.fault('KAFKA_TLS_CERT_FILE', 'and HOOKLOG_KAFKA_TLS_KEY_FILE go together');
  }
  return (enabled ?? (ca ?? cert) !== undefined) ? { ca, cert, key } : undefined;
}

function readSasl(settings: Settings): Sasl | undefined {
  const mechanism = settings.get('KAFKA_SASL_MECHANISM', oneOf(MECHANISMS));
  const username = settings.get('KAFKA_SASL_USERNAME', String);
  const password = settings.secret('KAFKA_SASL_PASSWORD', String);
  const names = ['KAFKA_SASL_MECHANISM', 'KAFKA_SASL_USERNAME', 'KAFKA_SASL_PASSWORD'];
  const absent = names.filter((name) => !settings.isSet(name));
  if (absent.length < names.length) {
    for (const name of absent) settings.fault(name, 'must be set when another SASL setting is');
  }
  return mechanism && username && password ? { mechanism, username, password } : undefined;
}

export function readKafka(settings: Settings): KafkaSettings | undefined {
  const brokers = settings.get('KAFKA_BROKERS', commaSeparated(broker));
  const rest = {
    topic: settings.get(
      'KAFKA_TOPIC',
      matching(/^[\w.-]{1,249}$/, 'letters, digits, dots, dashes and underscores'),
    ),
    tls: readTls(settings),
    sasl: readSasl(settings),
    sessionTimeoutMs: settings.get('KAFKA_SESSION_TIMEOUT_MS', integer(3000, 300_000)) ?? 10_000,
  };
  return brokers && { brokers, ...rest };
}

export function readRegistry(settings: Settings): RegistrySettings | undefined {
  const registryUrl = settings.secret('SCHEMA_REGISTRY_URL', url('http', 'https'));
  const username = settings.get('SCHEMA_REGISTRY_USERNAME', String);
  const password = settings.secret('SCHEMA_REGISTRY_PASSWORD', String);
  return registryUrl === undefined ? undefined : { url: registryUrl, username, password };
}
