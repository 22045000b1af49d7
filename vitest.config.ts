import { defineConfig } from 'vitest/config';
import { SlowestFirst } from './test/infra/sequencer.js';

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    globalSetup: 'test/infra/global-setup.ts',
    setupFiles: 'services/cli/install-providers.ts',
    // The suites mostly wait for other processes, so even two cores can keep two files going.
    maxWorkers: 2,
    sequence: { sequencer: SlowestFirst },
    testTimeout: 120_000,
    hookTimeout: 180_000,
  },
});
