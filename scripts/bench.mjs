// Measures the built bundle, in a process of its own, against the loopback fakes. Needs a build.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { cpus } from 'node:os';
import { parseArgs } from 'node:util';
import { SCENARIOS, simulate } from '../dist/lib/simulator/index.js';
import { startFakeAws } from '../test/support/fake-aws.js';
import { startFakeGitHub } from '../test/support/fake-github.js';

const SIZES = [100, 1000, 10_000];
const IDLE_ONE_IN = 100;
const RUNS = 5;
const HOUR_MS = 3_600_000;

const { profile } = parseArgs({ options: { profile: { type: 'string' } } }).values;
const median = (numbers) => numbers.toSorted((a, b) => a - b)[numbers.length >> 1];

async function coldSweep(size) {
  const [aws, github] = await Promise.all([startFakeAws(), startFakeGitHub()]);
  aws.addParameter('/app/id', github.app.id);
  aws.addParameter('/app/key', github.app.keyBase64);
  github.install('acme');
  const tags = {
    'ghr:Application': 'github-action-runner',
    'ghr:environment': 'bench',
    'ghr:Type': 'Org',
    'ghr:Owner': 'acme',
  };
  for (let index = 0; index < size; index++) {
    const { id } = aws.addInstance({ tags: { ...tags }, launchedAt: Date.now() - HOUR_MS });
    github.addRunner('acme', { name: id, busy: index % IDLE_ONE_IN !== 0, labels: ['self-hosted', 'linux', 'x64'] });
  }

  const container = fork(new URL('bench-container.mjs', import.meta.url), {
    env: {
      ...aws.environment,
      NODE_NO_WARNINGS: '1',
      ENVIRONMENT: 'bench',
      GHES_URL: github.url,
      PARAMETER_GITHUB_APP_ID_NAME: '/app/id',
      PARAMETER_GITHUB_APP_KEY_BASE64_NAME: '/app/key',
    },
    execArgv: profile && size === SIZES.at(-1) ? ['--cpu-prof', `--cpu-prof-dir=${profile}`] : [],
    stdio: ['ignore', 'ignore', 'inherit', 'ipc'],
  });
  let figures;
  container.on('message', (message) => (figures = message));
  await once(container, 'close');
  await Promise.all([aws.close(), github.close()]);
  if (figures?.census.terminated !== size / IDLE_ONE_IN)
    throw new Error(`the sweep went wrong: ${JSON.stringify(figures)}`);
  return { ...figures, githubCalls: github.calls.length, awsCalls: aws.calls.length };
}

console.log(`Node ${process.version}, ${cpus().length} x ${cpus()[0].model}; median of ${RUNS} cold runs`);
const rows = {};
for (const size of SIZES) {
  const runs = [];
  for (let run = 0; run < RUNS; run++) runs.push(await coldSweep(size));
  const of = (name) => Math.round(median(runs.map((one) => one[name])));
  rows[`${size} instances`] = {
    'load ms': of('loadMs'),
    'sweep ms': of('sweepMs'),
    'CPU ms': of('cpuMs'),
    'peak MB': of('peakMb'),
    'GitHub calls': of('githubCalls'),
    'AWS calls': of('awsCalls'),
  };
}
console.table(rows);

const startedAt = performance.now();
const { jobs } = await simulate(SCENARIOS['busy-day']);
console.log(`One simulated day of ${jobs} jobs: ${((performance.now() - startedAt) / 1000).toFixed(1)} s`);
