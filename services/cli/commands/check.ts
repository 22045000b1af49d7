import { relative } from 'node:path';
import { ConfigError, type Config } from '../../../lib/config/config.js';
import { loadConfig } from '../../../lib/config/load.js';
import { OperatorError } from '../../../lib/errors.js';
import type { ProjectionSummary } from '../../../lib/projection/load.js';
import { checkSettings } from '../host/catalogue.js';
import { loadProjectionFiles } from '../host/projections/load-all.js';
import { counted, print, printJson, warn, type Printing } from '../output.js';

function warningsOf({ unknownSettings }: Config): string[] {
  return unknownSettings.map((name) => `${name} is not a hooklog setting, and is ignored`);
}

async function checkProjections(config: Config): Promise<ProjectionSummary[]> {
  const { processes, unknownSources } = await loadProjectionFiles(config);
  for (const each of processes) each.kill();
  if (unknownSources.length > 0) throw new ConfigError(unknownSources);
  return processes.map(({ summary }) => summary);
}

function printSummary(config: Config, projections: ProjectionSummary[]): void {
  const { configFile, sources, subscriptions } = config;
  for (const warning of warningsOf(config)) warn(`hooklog: ${warning}`);
  for (const { name, kind } of sources) print(`source      ${name} (${kind})`);
  for (const { name, version, file } of projections)
    print(`projection  ${name} (version ${version}, ${file})`);
  for (const { name, source, type = 'http' } of subscriptions)
    print(`subscription ${name} (${type}, of ${source})`);
  const counts = [counted(sources.length, 'source'), counted(projections.length, 'projection')];
  if (subscriptions.length > 0) counts.push(counted(subscriptions.length, 'subscription'));
  const found = counts.join(', ');
  if (configFile) print(`${relative('.', configFile)} and the settings are valid: ${found}.`);
  else print(`There is no hooklog.yaml here. The settings are valid: ${found}.`);
}

/** Reads the configuration and loads the projections as a start would, but connects to nothing and writes nothing. */
export async function check({ json }: Printing): Promise<void> {
  let config: Config;
  let projections: ProjectionSummary[];
  try {
    config = await loadConfig();
    await checkSettings(config);
    projections = await checkProjections(config);
  } catch (error) {
    if (!json || !(error instanceof OperatorError)) throw error;
    printJson({
      valid: false,
      errors: error instanceof ConfigError ? error.faults : [{ message: error.message }],
    });
    process.exitCode = 1;
    return;
  }
  if (!json) return printSummary(config, projections);
  printJson({
    valid: true,
    errors: [],
    warnings: warningsOf(config),
    file: config.configFile ?? null,
    sources: config.sources.map(({ name, kind }) => ({ name, kind })),
    subscriptions: config.subscriptions.map(({ name, source, type = 'http' }) => ({ name, source, type })),
    projections: projections.map(({ name, version, file }) => ({ name, version, file })),
  });
}
