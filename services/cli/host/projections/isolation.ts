// What the process of a user's projection is given.
import type { Config } from '../../../../lib/config/config.js';

/** The driver would take the password from the environment. A password in the URL still wins. */
function withPassword(url: string, password = process.env.PGPASSWORD): string {
  if (password === undefined || /^[^/]*\/\/[^/@]*:[^/]+@|[?&]password=/.test(url)) return url;
  return `${url}${/\?\w+=/.test(url) ? '&' : '?'}password=${encodeURIComponent(password)}`;
}

/** The settings for reaching the log and the store, and no other secret. They are sent as a message. */
export function childConfig(config: Config): Config {
  return {
    ...config,
    databaseUrl: config.databaseUrl && withPassword(config.databaseUrl),
    adminToken: undefined,
    readToken: undefined,
    encryptionKey: undefined,
    sources: [],
    subscriptions: [],
    sink: undefined,
    fanout: { ...config.fanout, mail: undefined },
  };
}
