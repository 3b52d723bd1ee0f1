// Measures `runnerctl report`, in a process of its own, against the loopback fakes. Needs a build.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { cpus, tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { startFakeAws } from '../test/support/fake-aws.js';
import { onDemandProduct, startFakeCostSources } from '../test/support/fake-cost-sources.js';

const SECOND_MS = 1000;
const HOUR_MS = 3_600_000;
const WEEK_HOURS = 168;
const REPOSITORIES = 600;
const WORKFLOWS = ['CI', 'Release', 'Nightly', 'Lint', 'End-to-end tests'];
const TYPES = ['m7g.large', 'c7g.xlarge', 'r7g.large'];
const ZONES = ['eu-west-1a', 'eu-west-1b', 'eu-west-1c'];
/** About as many as fit in DynamoDB's page of 1 MB. */
const ITEMS_PER_PAGE = 2000;

const { values, positionals } = parseArgs({ options: { html: { type: 'string' } }, allowPositionals: true });
const sizes = positionals.length > 0 ? positionals.map(Number) : [25_000, 50_000, 100_000];

/** Each job has an instance of its own, which makes the most records. */
function addJob({ instance, job }, index, launchedAt) {
  const id = `i-${index.toString(16).padStart(17, '0')}`;
  const ref = { repository: `acme/service-${(index * 7) % REPOSITORIES}`, id: 60_000_000_000 + index };
  const startedAt = launchedAt + (40 + (index % 47)) * SECOND_MS;
  const completedAt = startedAt + (60 + (index % 601)) * SECOND_MS;
  instance.push({
    id,
    environment: 'bench',
    owner: 'acme',
    createdBy: 'scaleUp',
    launchedFor: ref,
    launchedAt,
    type: TYPES[index % TYPES.length],
    market: index % 4 === 0 ? 'on-demand' : 'spot',
    zone: ZONES[(index >> 2) % ZONES.length],
    onlineAt: startedAt,
    jobs: [{ ...ref, startedAt }],
    end: { at: completedAt + 45 * SECOND_MS, by: 'itself', reason: 'Client.InstanceInitiatedShutdown' },
  });
  job.push({
    ...ref,
    installationId: 1,
    runId: 20_000_000_000 + index,
    runAttempt: 1,
    status: 'completed',
    conclusion: 'success',
    labels: ['self-hosted', 'linux', 'arm64'],
    name: `test (shard ${index % 16})`,
    workflow: WORKFLOWS[Math.floor(index / REPOSITORIES) % WORKFLOWS.length],
    runnerName: `bench_${id}`,
    ownerType: 'Organization',
    announced: true,
    environment: 'bench',
    createdAt: launchedAt - 3 * SECOND_MS,
    dispatchedAt: launchedAt - 2 * SECOND_MS,
    startedAt,
    completedAt,
    lastDecision: { at: launchedAt, reason: 'unchecked', waiting: false },
    launches: [{ at: launchedAt, instanceId: id, dispatch: `${ref.id}:0` }],
  });
}

async function measure(size, html) {
  const [aws, sources] = await Promise.all([startFakeAws(), startFakeCostSources()]);
  const start = Date.now() - WEEK_HOURS * HOUR_MS;
  sources.itemsPerPage = ITEMS_PER_PAGE;
  for (let index = 0; index < size; index++) {
    addJob(sources.ledger, index, start + HOUR_MS + Math.floor((index / size) * (WEEK_HOURS - 2) * HOUR_MS));
  }
  for (const type of TYPES) {
    sources.products.push(onDemandProduct(type, '0.09'));
    for (let hour = 0; hour < WEEK_HOURS; hour += 4) {
      const change = { type, product: 'Linux/UNIX', at: start + hour * HOUR_MS, price: 0.03 + (hour % 24) / 2000 };
      aws.spotPrices.push(...ZONES.map((zone) => ({ ...change, zone })));
    }
  }
  aws.addInstance({ id: 'i-live', tags: { 'ghr:Application': 'github-action-runner', 'ghr:environment': 'bench' } });

  const child = fork(new URL('bench-report-process.mjs', import.meta.url), ['report', '--json', '--html', html], {
    env: {
      ...aws.environment,
      ...sources.environment,
      NODE_NO_WARNINGS: '1',
      ENVIRONMENT: 'bench',
      LEDGER_TABLE: 'bench-ledger',
    },
  });
  let figures;
  child.on('message', (message) => (figures = message));
  await once(child, 'close');
  await Promise.all([aws.close(), sources.close()]);
  if (figures?.code !== 0 || figures.total.jobs !== size || figures.total.unpricedHours > 0) {
    throw new Error(`The report is wrong: ${JSON.stringify(figures)}`);
  }
  return figures;
}

const folder = mkdtempSync(join(tmpdir(), 'bench-report-'));
console.log(`${cpus().length} cores of ${cpus()[0].model}, Node ${process.version}`);
for (const size of sizes) {
  const { cpuSeconds, peakMegabytes } = await measure(size, values.html ?? join(folder, 'report.html'));
  console.log(`${size} jobs: ${cpuSeconds.toFixed(1)} s of CPU time, ${Math.round(peakMegabytes)} MB at the peak`);
}
rmSync(folder, { recursive: true });
