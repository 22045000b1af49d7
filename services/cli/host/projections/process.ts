import { randomUUID } from 'node:crypto';
import { relative } from 'node:path';
import { ConfigError, type Config } from '../../../../lib/config/config.js';
import { describeError } from '../../../../lib/errors.js';
import type { ProjectionSummary } from '../../../../lib/projection/load.js';
import { startChild, type Child } from '../../../../lib/user-code/child.js';
import type { FileFault } from '../../../../lib/user-code/import.js';
import type { TrialOptions, TrialResult } from '../../../projections/index.js';

export interface ProjectionMethods {
  load(
    path: string,
    limits: Config['projectionLimits'],
  ): Promise<{ summary: ProjectionSummary } | { faults: FileFault[] }>;
  /** Runs the projection as a consumer. */
  start(config: Config, member: string): Promise<void>;
  try(config: Config, options: TrialOptions): Promise<TrialResult>;
  metrics(): Promise<object[]>;
  stop(): Promise<void>;
}

/** A child process that has loaded one user's projection. */
export interface ProjectionProcess extends Child<ProjectionMethods> {
  path: string;
  summary: ProjectionSummary;
  /** Its id among the consumer's members. */
  member: string;
}

/** Starts a process and loads the file in it. Throws a `ConfigError` if the file is faulty. */
export async function spawnProjection(
  path: string,
  limits: Config['projectionLimits'],
): Promise<ProjectionProcess> {
  const { client, ended, kill } = startChild<ProjectionMethods>(
    new URL('./main.js', import.meta.url),
    limits.memoryBytes,
  );
  const result = await client
    .call('load', path, limits)
    .catch((error: unknown) => ({ faults: [{ file: relative('.', path), message: describeError(error) }] }));
  if ('summary' in result)
    return { path, summary: result.summary, member: randomUUID(), client, ended, kill };
  kill();
  throw new ConfigError(result.faults);
}
