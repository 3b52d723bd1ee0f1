import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/**/*.test.{js,ts}'],
    exclude: ['test/integration/**'],
    // By default one core is left idle, which on two cores is half of them.
    maxWorkers: '100%',
    // Files share a worker's modules, so that the SDKs and GitHub's API description are loaded once and not for each file.
    isolate: false,
    unstubEnvs: true,
    testTimeout: 60_000,
    hookTimeout: 120_000,
    // Whatever a test forgets to point at its own server goes to a closed loopback port.
    env: {
      AWS_ACCESS_KEY_ID: 'testing',
      AWS_SECRET_ACCESS_KEY: 'testing',
      AWS_REGION: 'eu-west-1',
      AWS_ENDPOINT_URL: 'http://127.0.0.1:9',
      AWS_EC2_METADATA_DISABLED: 'true',
    },
    coverage: { include: ['src'] },
  },
});
