import { join } from 'node:path';
import { copyBuild, replaceOnce, type BuildCopy } from './builds.js';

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
  'ignore-order': {
    file: 'dist/services/fanout/key-queues.js',
    from: /!ordered \|\|/g,
    to: 'true ||',
  },
};

export type Mutation = keyof typeof MUTATIONS;

/** Patches a temporary copy of a build. The caller removes `folder`. */
export async function mutate(bin: string, mutations: Mutation[]): Promise<BuildCopy> {
  return copyBuild(bin, async (folder) => {
    for (const { file, from, to } of mutations.map((name) => MUTATIONS[name]))
      await replaceOnce([join(folder, file)], from, () => to);
  });
}
