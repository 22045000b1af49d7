import type { Logger } from 'pino';
import sql, { type Sql } from 'sql-template-tag';
import type { MailSettings } from '../../lib/config/fanout.js';
import { describeError } from '../../lib/errors.js';
import type { Store } from '../../lib/store/store.js';
import { DAY_MS, isoTime } from '../../lib/time.js';
import type { SubscriptionRow } from './tables.js';

/** No email is sent about failures that last less than this and lose no delivery. */
const PATIENCE_MS = 5 * 60_000;
const LOOK_EVERY_MS = 1000;
const RETRY_MS = 60_000;
const SMTP_TIMEOUT_MS = 10_000;

function noticeOf(row: SubscriptionRow): { subject: string; text: string } {
  const state = row.disabled ? 'has been disabled' : 'is failing';
  const lines = [
    `The subscription ${JSON.stringify(row.name)} to source ${row.source} ${state}.`,
    '',
    // The path and the query are left out, since some receivers keep a secret in them.
    `Endpoint: ${row.type === 'http' ? new URL(row.url).origin : (row.topic ?? row.type)}`,
    `Failing since: ${isoTime(row.failing_since ?? row.last_error_at)}`,
    `Failed deliveries in a row: ${row.consecutive_failures}`,
    `Last error: ${row.last_error}`,
    '',
    'See the attempts:',
    `  hooklog subscriptions deliveries ${row.id}`,
    'Once the receiver works again:',
    `  hooklog subscriptions retry ${row.id}`,
    '',
    'There will be no other notice about it for 24 hours.',
  ];
  return {
    subject: `hooklog: subscription ${JSON.stringify(row.name)} ${state}`,
    text: `${lines.join('\n')}\n`,
  };
}

/**
 * Whether it is certain that the mail server did not accept the message. If it is not certain, sending again could
 * give a duplicate.
 */
function surelyUnsent(error: unknown): boolean {
  const { responseCode, syscall } = error as NodeJS.ErrnoException & { responseCode?: number };
  return responseCode !== undefined || syscall === 'connect';
}

/**
 * Sends one notice that is due, if there is one, and returns how long to wait before the next call. A notice is
 * claimed in the store once the mail server answers, so only one worker sends it, and it outlasts any outage.
 */
export async function sendNotice(
  store: Store,
  mail: MailSettings,
  logger: Logger,
  now: number,
): Promise<number> {
  const isDue = sql`deleted = 0 and noticed_at <= ${now - DAY_MS} and last_error_at > noticed_at
    and (disabled = 1 or consecutive_failures > 0 or failing_since <= ${now - PATIENCE_MS})`;
  // The notice is picked at random, so that one which the server always refuses does not block the others.
  const [due] = await store.all<Pick<SubscriptionRow, 'num' | 'id' | 'noticed_at'>>(
    sql`select num, id, noticed_at from subscriptions where ${isDue} order by random() limit 1`,
  );
  if (!due) return LOOK_EVERY_MS;
  const setNoticed = (at: number, condition: Sql): Promise<SubscriptionRow[]> =>
    store.transaction((tx) =>
      tx.all(
        sql`update subscriptions set noticed_at = ${at} where num = ${due.num} and ${condition} returning *`,
      ),
    );

  const { username, password } = new URL(mail.smtpUrl);
  const logsIn = username !== '' || password !== '';
  const transport = (await import('nodemailer')).createTransport({
    url: mail.smtpUrl,
    // Otherwise nodemailer logs in without TLS when the server, or someone on the way, does not offer STARTTLS.
    ...(logsIn ? { requireTLS: true } : {}),
    connectionTimeout: SMTP_TIMEOUT_MS,
    greetingTimeout: SMTP_TIMEOUT_MS,
    socketTimeout: SMTP_TIMEOUT_MS,
  });
  let claimed: SubscriptionRow | undefined;
  try {
    await transport.verify();
    [claimed] = await setNoticed(now, isDue);
    if (claimed) await transport.sendMail({ from: mail.from, to: mail.to, ...noticeOf(claimed) });
    return 0;
  } catch (error) {
    const lacksTls = logsIn && (error as NodeJS.ErrnoException).code === 'ETLS';
    const advice = lacksTls
      ? '. The password is sent only over TLS: use smtps://, or a port with STARTTLS'
      : '';
    logger.warn(
      { subscription: due.id },
      `cannot send a failure notice (HOOKLOG_SMTP_URL): ${describeError(error)}${advice}`,
    );
    if (claimed && surelyUnsent(error)) await setNoticed(due.noticed_at, sql`noticed_at = ${now}`);
    return RETRY_MS;
  } finally {
    transport.close();
  }
}
