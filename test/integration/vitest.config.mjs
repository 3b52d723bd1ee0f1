import { availableParallelism } from 'node:os';
import { defineConfig } from 'vitest/config';
import unitConfig from '../../vitest.config.mjs';

export default defineConfig({
  test: {
    include: ['test/integration/**/*.test.js'],
    globalSetup: 'test/integration/support/global-setup.js',
    env: unitConfig.test.env,
    // Much of an apply is spent waiting, so a second file has time to run even on two cores.
    maxWorkers: Math.max(2, availableParallelism()),
    testTimeout: 1_200_000,
    hookTimeout: 1_200_000,
  },
});
