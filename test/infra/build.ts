import { fileURLToPath } from 'node:url';
import { run } from './tools.js';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));

/** The built `hooklog` command, to run with Node. */
export const HOOKLOG = fileURLToPath(new URL('../../dist/services/cli/main.js', import.meta.url));

export async function build(): Promise<void> {
  await run('npm', ['run', '--silent', 'build'], { cwd: ROOT }).catch((error) => {
    throw new Error(`The build failed:\n${error.stdout}${error.stderr}`);
  });
}
