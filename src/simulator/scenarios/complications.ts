// What a seed of the campaign can add to its fleet. Each is drawn apart from the others, so every combination occurs.
import { MINUTE_MS, SECOND_MS } from '../../runtime/clock.js';
import { groupBy } from '../../runtime/collections.js';
import type { Random } from '../random.js';
import type { Setup } from '../scenario.js';
import { FLEET_LABELS } from '../world/github.js';
import type { JobSpec } from '../world/truth.js';
import { repositoriesOf } from './workload.js';

type Complication = (setup: Setup, random: Random) => void;

const runsOf = ({ jobs }: Setup) => [...groupBy(jobs, ({ run }) => run).values()];
const nextRun = ({ jobs }: Setup) => Math.max(...jobs.map(({ run = 0 }) => run)) + 1;

function amend(jobs: JobSpec[], changes: Partial<JobSpec>): void {
  for (const job of jobs) Object.assign(job, changes);
}

const burstOfHundreds: Complication = (setup, random) => {
  const { atMs, repository } = random.pick(setup.jobs);
  const firstRun = nextRun(setup);
  const cancelAfterMs = random.chance(0.3) ? random.between(5 * SECOND_MS, 6 * MINUTE_MS) : undefined;
  for (let index = 0, count = random.between(100, 400); index < count; index++) {
    const durationMs = random.between(30 * SECOND_MS, 5 * MINUTE_MS);
    setup.jobs.push({
      atMs: atMs + index * 50,
      durationMs,
      repository,
      run: firstRun + Math.floor(index / 128),
      cancelAfterMs,
    });
  }
  // Hundreds of dispatches that wait all day for a few slots take seconds to simulate, so that is drawn seldom.
  if (random.chance(0.95))
    setup.settings = { ...setup.settings, RUNNERS_MAXIMUM_COUNT: random.pick(['30', '100', '-1']) };
};

const heldLegs: Complication = (setup, random) => {
  const { atMs, repository } = random.pick(setup.jobs);
  const matrix = { repository, run: nextRun(setup), maxParallel: random.between(1, 2) };
  for (let leg = 0, legs = random.between(3, 6); leg < legs; leg++)
    setup.jobs.push({ ...matrix, atMs: atMs + leg * 100, durationMs: random.between(MINUTE_MS, 35 * MINUTE_MS) });
};

const jobThatStaysQueued: Complication = ({ jobs }) =>
  jobs.push({ atMs: 0, durationMs: MINUTE_MS, repository: jobs[0]!.repository, zombie: true });

const pendingRuns: Complication = (setup, random) => {
  for (const run of runsOf(setup)) amend(run, { pendingRun: random.chance(0.5) });
};

const pushedRuns: Complication = (setup, random) => {
  for (const run of runsOf(setup)) amend(run, { pushed: random.chance(0.7) });
};

/** The runners of the `gpu` pool can also take the default pool's jobs. Those of the `arm` pool cannot. */
const severalPools: Complication = (setup, random) => {
  const pools = [
    { key: 'arm', labels: ['self-hosted', 'linux', 'arm64'] },
    { key: 'gpu', labels: [...FLEET_LABELS, 'gpu'], settings: { RUNNERS_MAXIMUM_COUNT: random.pick(['2', '30']) } },
  ];
  setup.otherPools = random.chance(0.3) ? pools : [random.pick(pools)];
  setup.exactMatch = random.chance(0.8);
  for (const job of setup.jobs.slice(0, 30)) if (random.chance(0.4)) job.runsOn = random.pick(setup.otherPools).labels;
};

/** Each joins the run of one of our jobs. Pools that match loosely would take any job that is labelled `self-hosted`. */
const otherRunnersJobs: Complication = (setup, random) => {
  const otherFleet = setup.exactMatch === false ? ['windows'] : ['self-hosted', 'windows'];
  for (let count = random.between(1, 10); count > 0; count--) {
    const { atMs, repository, run, cancelAfterMs } = random.pick(setup.jobs);
    const job = { atMs, repository, run, cancelAfterMs, durationMs: random.between(MINUTE_MS, 20 * MINUTE_MS) };
    setup.jobs.push(
      random.chance(0.5)
        ? { ...job, servedBy: 'hosted', runsOn: ['ubuntu-latest'] }
        : { ...job, servedBy: 'other-fleet', runsOn: otherFleet },
    );
  }
};

/** The runs are spread out, so that a runner often works for another repository than its tags suggest. */
function enlargeOrganization(setup: Setup, random: Random, size: number): void {
  const repositories = repositoriesOf('acme', size);
  const active = Array.from({ length: 4 }, () => random.pick(repositories));
  setup.quietRepositories = repositories;
  for (const run of runsOf(setup)) amend(run, { repository: random.pick(active) });
}

/** A small budget makes a small organisation too large to scan, which is far cheaper to simulate than a large one. */
const smallScanBudget: Complication = (setup, random) => {
  enlargeOrganization(setup, random, 16);
  setup.scaleDownSettings = { GITHUB_SCAN_MAX_REQUESTS: '10' };
};

const largeOrganization: Complication = (setup, random) =>
  enlargeOrganization(setup, random, random.pick([150, 1000, 3000]));

/** Those that take long to simulate are drawn rarely. */
export const COMPLICATIONS: { chance: number; add: Complication }[] = [
  { chance: 0.005, add: burstOfHundreds },
  { chance: 0.08, add: heldLegs },
  { chance: 0.01, add: jobThatStaysQueued },
  { chance: 0.15, add: pendingRuns },
  { chance: 0.5, add: pushedRuns },
  { chance: 0.12, add: severalPools },
  { chance: 0.2, add: otherRunnersJobs },
  { chance: 0.12, add: smallScanBudget },
  { chance: 0.006, add: largeOrganization },
];
