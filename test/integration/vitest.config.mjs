import { defineConfig } from 'vitest/config';
import unitConfig from '../../vitest.config.mjs';

export default defineConfig({
  test: {
    include: ['test/integration/**/*.test.js'],
    globalSetup: 'test/integration/support/global-setup.js',
    env: unitConfig.test.env,
    testTimeout: 1_200_000,
    hookTimeout: 1_200_000,
  },
});
