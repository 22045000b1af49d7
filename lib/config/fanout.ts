import { isIP } from 'node:net';
import { commaSeparated, integer, matching, url } from './parsers.js';
import type { Settings } from './settings.js';

export interface MailSettings {
  smtpUrl: string;
  to: string[];
  from: string;
}

export interface FanoutSettings {
  /** CIDR ranges that subscribers may be in, whether public or not, and with or without TLS. */
  egressAllow: string[];
  /** The topics that subscriptions may write to. Each is a name, or a prefix followed by `*`. */
  egressTopics: string[];
  retentionDays: number;
  /** Undefined when no failure notices are sent. */
  mail: MailSettings | undefined;
}

const email = matching(/^[^\s@<>,;]+@[^\s@<>,;]+$/, 'an email address');

const topicPattern = matching(
  /^[\w.-]{0,249}\*?$/,
  'topics with commas between them, such as orders,team-a.*',
);

function range(text: string): string {
  const [, address = '', prefix] = /^([^/%]*)(?:\/(\d{1,3}))?$/.exec(text) ?? [];
  const bits = { 4: 32, 6: 128 }[isIP(address)];
  if (bits === undefined || Number(prefix ?? bits) > bits) {
    throw new Error('CIDR ranges with commas between them, such as 10.0.0.0/8,fd00::/8');
  }
  return `${address}/${Number(prefix ?? bits)}`;
}

function readMail(settings: Settings): MailSettings | undefined {
  const smtpUrl = settings.secret('SMTP_URL', url('smtp', 'smtps'));
  const to = settings.get('ALERT_EMAIL', commaSeparated(email));
  const from = settings.get('ALERT_FROM', email) ?? to?.[0];
  if (settings.isSet('SMTP_URL') !== settings.isSet('ALERT_EMAIL')) {
    settings.fault('SMTP_URL', 'and HOOKLOG_ALERT_EMAIL must be set together');
  }
  return smtpUrl && to && from ? { smtpUrl, to, from } : undefined;
}

export function readFanout(settings: Settings): FanoutSettings {
  return {
    egressAllow: settings.get('EGRESS_ALLOW', commaSeparated(range)) ?? [],
    egressTopics: settings.get('EGRESS_TOPICS', commaSeparated(topicPattern)) ?? [],
    retentionDays: settings.get('DELIVERY_RETENTION_DAYS', integer(1, 3650)) ?? 30,
    mail: readMail(settings),
  };
}
