import { cp, mkdtemp, readFile, symlink, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, relative } from 'node:path';
import { HOOKLOG, ROOT } from '../infra/build.js';

/** Faults put into hooklog on purpose, to show that the checker finds them. */
export const MUTATIONS = {
  'answer-before-append': {
    file: 'dist/services/ingest/receiver.js',
    from: /await log\.append\(/g,
    to: '((entry) => log.append(entry).catch(() => {}))(',
  },
  'unconditional-checkpoint': {
    file: 'dist/lib/consumer/commit.js',
    from: /target\.progress\.continuesWith\(slice\)/g,
    to: 'true',
  },
};

export type Mutation = keyof typeof MUTATIONS;

/** Patches a temporary copy of the build. The caller removes `folder`. */
export async function mutate(mutation: Mutation): Promise<{ folder: string; bin: string }> {
  const { file, from, to } = MUTATIONS[mutation];
  const source = await readFile(join(ROOT, file), 'utf8');
  const places = source.match(from)?.length ?? 0;
  if (places !== 1) throw new Error(`${mutation} must match one place in ${file}, and matches ${places}`);

  const folder = await mkdtemp(join(tmpdir(), 'hooklog-mutant-'));
  for (const name of ['dist', 'schemas', 'package.json']) {
    await cp(join(ROOT, name), join(folder, name), { recursive: true });
  }
  await symlink(join(ROOT, 'node_modules'), join(folder, 'node_modules'));
  await writeFile(join(folder, file), source.replace(from, to));
  return { folder, bin: join(folder, relative(ROOT, HOOKLOG)) };
}
