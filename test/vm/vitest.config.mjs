import { defineConfig } from 'vitest/config';
import runnerConfig from '../runner/vitest.config.mjs';

export default defineConfig({
  test: {
    ...runnerConfig.test,
    include: ['test/vm/*.check.js'],
    reporters: 'verbose',
    // Each boot takes minutes, and the later ones use what the earlier ones leave.
    bail: 1,
    testTimeout: 3_600_000,
  },
});
