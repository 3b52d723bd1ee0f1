import { defineConfig } from 'vitest/config';
import integrationConfig from '../integration/vitest.config.mjs';

const { globalSetup, env, hookTimeout } = integrationConfig.test;

export default defineConfig({
  test: {
    include: ['test/runner/*.check.js'],
    globalSetup,
    env,
    fileParallelism: false,
    testTimeout: 400_000,
    hookTimeout,
  },
});
