import { relative } from 'node:path';
import type { Config } from '../../../lib/config/config.js';
import { readEnvFile } from '../../../lib/config/env-file.js';
import { loadConfig, secretsFile } from '../../../lib/config/load.js';
import { within } from '../../../lib/async/deadline.js';
import { createLogger } from '../../../lib/telemetry/logger.js';
import { watchConfig } from '../host/config-watch.js';
import { startHost, type Host } from '../host/host.js';
import { stopRequested } from '../host/signals.js';
import { packaged, invocation } from '../paths.js';

/** How long a stop may take. Kubernetes allows 30 s. Work that is interrupted is done again from its checkpoint. */
const STOP_MS = 25_000;

function welcome({ sources, dataDir, configFile }: Config, { ingestUrl, adminUrl }: Host): string {
  const notes = sources.find(({ kind }) => kind === 'notes');
  const generated = `${relative('.', secretsFile(dataDir))} (generated; your own settings come first)`;
  const lines = [
    '',
    `hooklog is running, with its data in ${dataDir}`,
    '',
    ...sources.map(({ name }) => `  Webhooks   ${ingestUrl}/webhooks/${name}`),
    `  Console    ${adminUrl} (sign in with HOOKLOG_ADMIN_TOKEN)`,
    `  API        ${adminUrl}/api/v1`,
    `  Secrets    ${'HOOKLOG_ADMIN_TOKEN' in readEnvFile('.env').values ? `.env, and then ${generated}` : generated}`,
    '',
    ...(notes
      ? [
          'Send it a sample upload, from another terminal:',
          `  ${invocation()} send ${notes.name} ${packaged('examples/upload.jsonl')}`,
          `  ${invocation()} status`,
          '',
        ]
      : []),
    'Connect the real provider:',
    `  1. Put an HTTPS proxy in front of ${ingestUrl}, and register https://<your host>/webhooks/<source>.`,
    ...(configFile
      ? [
          `  2. Put the provider's signing secret where ${relative('.', configFile)} says. No restart is needed.`,
        ]
      : [
          "  2. Write the provider's signing secret to .env as HOOKLOG_SOURCE_NOTES_SECRET or",
          '     HOOKLOG_SOURCE_ANYNOTE_SECRET, or declare any other provider in hooklog.yaml.',
        ]),
    "  3. Press the provider's Test connection or Verify button. More in docs/providers.md.",
    '',
  ];
  return `${lines.join('\n')}\n`;
}

export async function start(services: string[]): Promise<void> {
  const stopping = stopRequested();
  // It asks for a reload, and must not end a process that is still starting.
  process.on('SIGHUP', () => undefined);
  const config = await loadConfig({ generate: true });
  const logger = createLogger(config.logLevel);
  for (const name of config.unknownSettings) logger.warn(`${name} is not a hooklog setting, and is ignored`);

  const host = await startHost(config, services, logger);
  const watching = watchConfig(config, logger, host);
  // Standard output is kept for JSON lines.
  if (services.length === 0 && !config.kafka) process.stderr.write(welcome(config, host));

  await stopping;
  logger.info('stopping');
  await watching.stop();
  await within(STOP_MS, host.stop()).catch(() => logger.warn('some work did not finish in time'));
  logger.info('stopped');
}
