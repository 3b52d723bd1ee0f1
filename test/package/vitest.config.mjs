import { defineConfig } from 'vitest/config';
import unitConfig from '../../vitest.config.mjs';

export default defineConfig({
  test: {
    // Not *.test.js, which `npm test` would run: these install from the registry.
    include: ['test/package/*.check.js'],
    env: unitConfig.test.env,
    testTimeout: 300_000,
    hookTimeout: 600_000,
  },
});
