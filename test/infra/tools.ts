import { execFile } from 'node:child_process';
import { existsSync, readdirSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { promisify } from 'node:util';

export const run = promisify(execFile);

const underCi = process.env.CI === 'true';

const DEBIAN_POSTGRES = '/usr/lib/postgresql';

/** The full path of a program. Debian keeps PostgreSQL's servers off the PATH, so its folders count too. */
export function findProgram(name: string): string | undefined {
  const versions = existsSync(DEBIAN_POSTGRES) ? readdirSync(DEBIAN_POSTGRES) : [];
  return [
    ...(process.env.PATH ?? '').split(delimiter),
    ...versions.sort((a, b) => Number(b) - Number(a)).map((version) => join(DEBIAN_POSTGRES, version, 'bin')),
  ]
    .map((folder) => join(folder, name))
    .find((path) => existsSync(path));
}

/** Says what is skipped and how to have it run. Under CI a skip is a failure. */
export function reportSkip(message: string): void {
  if (underCi) throw new Error(`Nothing may be skipped under CI=true. ${message}`);
  console.warn(message);
}

/** For `describe.skipIf(lacks('kcat'))`: true, with a notice, when one of the programs is not installed. */
export function lacks(...programs: string[]): boolean {
  const missing = programs.filter((name) => !findProgram(name));
  if (missing.length > 0) reportSkip(`Some tests are skipped: install ${missing.join(', ')} to run them.`);
  return missing.length > 0;
}
