import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/runner/*.check.js'],
    fileParallelism: false,
    testTimeout: 400_000,
    hookTimeout: 120_000,
  },
});
