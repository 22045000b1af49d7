import type { Logger } from 'pino';
import sql from 'sql-template-tag';
import type { MailSettings } from '../../lib/config/fanout.js';
import { describeError } from '../../lib/errors.js';
import type { Store } from '../../lib/store/store.js';
import { isoTime } from '../../lib/time.js';
import type { SubscriptionRow } from './tables.js';

const DAY_MS = 86_400_000;
/** Attempts that fail for less than this, and lose no delivery, are worth nobody's attention. */
const PATIENCE_MS = 5 * 60_000;
const RETRY_MS = 60_000;
const SMTP_TIMEOUT_MS = 10_000;

function noticeOf(row: SubscriptionRow): { subject: string; text: string } {
  const state = row.disabled ? 'has been disabled' : 'is failing';
  const lines = [
    `The subscription ${JSON.stringify(row.name)} to source ${row.source} ${state}.`,
    '',
    // The path and the query are left out, since some receivers keep a secret in them.
    `Endpoint: ${new URL(row.url).origin}`,
    `Failing since: ${isoTime(row.failing_since ?? row.last_error_at)}`,
    `Failed deliveries in a row: ${row.consecutive_failures}`,
    `Last error: ${row.last_error}`,
    '',
    'See the attempts:',
    `  hooklog subscriptions deliveries ${row.id}`,
    'Once the receiver works again:',
    ...(row.disabled ? [`  hooklog subscriptions resume ${row.id}`] : []),
    `  hooklog replay start ${row.id} --only-failed`,
    '',
    'There will be no other notice about it for 24 hours.',
  ];
  return {
    subject: `hooklog: subscription ${JSON.stringify(row.name)} ${state}`,
    text: `${lines.join('\n')}\n`,
  };
}

/** Whether the server cannot have taken the message. If that is unclear, a second one might be one too many. */
function surelyUnsent(error: unknown): boolean {
  const { responseCode, syscall, code } = error as NodeJS.ErrnoException & { responseCode?: number };
  return (
    responseCode !== undefined ||
    syscall === 'connect' ||
    ['EDNS', 'ETLS', 'EAUTH'].includes(code ?? '') ||
    /^(Connection timeout|Greeting never received)/.test(describeError(error))
  );
}

/** Sends one notice that is due, if there is one. It is claimed in the store first, so only one worker sends it. */
export async function sendNotice(
  store: Store,
  mail: MailSettings,
  logger: Logger,
  now: number,
): Promise<boolean> {
  const isDue = sql`deleted = 0 and noticed_at <= ${now - DAY_MS} and last_error_at > noticed_at
    and (disabled = 1 or consecutive_failures > 0 or failing_since <= ${now - PATIENCE_MS})`;
  const [due] = await store.all<{ num: number }>(sql`select num from subscriptions where ${isDue} limit 1`);
  if (!due) return false;
  const { createTransport } = await import('nodemailer');
  const [row] = await store.transaction((tx) =>
    tx.all<SubscriptionRow>(
      sql`update subscriptions set noticed_at = ${now} where num = ${due.num} and ${isDue} returning *`,
    ),
  );
  if (!row) return true;

  const transport = createTransport({
    url: mail.smtpUrl,
    connectionTimeout: SMTP_TIMEOUT_MS,
    greetingTimeout: SMTP_TIMEOUT_MS,
    socketTimeout: SMTP_TIMEOUT_MS,
  });
  try {
    await transport.sendMail({ from: mail.from, to: mail.to, ...noticeOf(row) });
  } catch (error) {
    logger.warn(
      { subscription: row.id },
      `cannot send a failure notice (HOOKLOG_SMTP_URL): ${describeError(error)}`,
    );
    if (surelyUnsent(error)) {
      await store.transaction((tx) =>
        tx.run(sql`update subscriptions set noticed_at = ${now - DAY_MS + RETRY_MS} where num = ${row.num}`),
      );
    }
  } finally {
    transport.close();
  }
  return true;
}
