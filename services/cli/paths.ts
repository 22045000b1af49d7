import { createRequire } from 'node:module';
import { dirname, join, relative } from 'node:path';

/** The path of a file that ships in the package, from the working folder. */
export function packaged(file: string): string {
  return relative('.', join(dirname(createRequire(import.meta.url).resolve('#package')), file));
}

/** How this user runs us: through npm in a clone or a project, or by name when installed globally. */
export function invocation(): string {
  return process.env.npm_execpath === undefined ? 'hooklog' : 'npx hooklog';
}
