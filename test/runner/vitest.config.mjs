import { defineConfig } from 'vitest/config';
import integrationConfig from '../integration/vitest.config.mjs';

const { globalSetup, env, hookTimeout } = integrationConfig.test;

export default defineConfig({
  test: {
    include: ['test/runner/*.check.js'],
    globalSetup,
    env,
    // Most of the whole job's time is a wait for its apply, which the other files can use.
    maxWorkers: 2,
    testTimeout: 400_000,
    hookTimeout,
  },
});
