// What a seed of the campaign can add to its fleet. Each is drawn apart from the others, so every combination occurs.
import { HOUR_MS, MINUTE_MS, SECOND_MS } from '../../runtime/clock.js';
import { groupBy } from '../../runtime/collections.js';
import type { Random } from '../random.js';
import type { Setup } from '../scenario.js';
import type { Incident, IncidentKind } from '../world/faults.js';
import { FLEET_LABELS } from '../world/github.js';
import type { Interval, JobSpec } from '../world/truth.js';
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

const SPECIAL_MACHINE = 'ghr-ec2-instance-type:c7g.xlarge';

function addIncident(setup: Setup, incident: Incident): void {
  setup.faults = { ...setup.faults, incidents: [...(setup.faults?.incidents ?? []), incident] };
}

/** It begins shortly before one of the jobs, so that it has something to harm. One in ten lasts `rarelyMs`. */
const incident =
  (kind: IncidentKind, lastsMs: Interval, rarelyMs = lastsMs): Complication =>
  (setup, random) => {
    const fromMs = Math.max(0, random.pick(setup.jobs).atMs - random.between(0, lastsMs[0] / 2));
    addIncident(setup, { kind, fromMs, toMs: fromMs + random.between(...(random.chance(0.1) ? rarelyMs : lastsMs)) });
  };

const MINUTES: Interval = [2 * MINUTE_MS, 40 * MINUTE_MS];
const A_NIGHT: Interval = [4 * HOUR_MS, 12 * HOUR_MS];

/** Some runs ask for another machine, which may be one that cannot be had or does not boot. */
const specialMachine: Complication = (setup, random) => {
  for (const run of runsOf(setup)) if (random.chance(0.3)) amend(run, { labels: [SPECIAL_MACHINE] });
  if (random.chance(0.3)) return;
  const kind = random.pick(['brokenBoots', 'noCapacity'] as const);
  addIncident(setup, { kind, label: SPECIAL_MACHINE, fromMs: 0, toMs: random.between(20 * MINUTE_MS, 2 * HOUR_MS) });
};

/** One repository's boots fail, which must not hold up another's where each has runners of its own. */
const brokenRepository: Complication = (setup, random) => {
  const label = random.pick(setup.jobs).repository;
  addIncident(setup, { kind: 'brokenBoots', label, fromMs: 0, toMs: random.between(20 * MINUTE_MS, 2 * HOUR_MS) });
};

/** Each lasts a moment, and comes as a run's events or its dispatches arrive. */
const briefThrottles: Complication = (setup, random) => {
  for (const [{ atMs }] of runsOf(setup).slice(0, 10)) {
    const fromMs = atMs + random.pick([0, setup.buildQueueDelayMs ?? 0]) + random.between(0, 3 * SECOND_MS);
    addIncident(setup, {
      kind: random.pick(['throttledTable', 'throttledTableWrites'] as const),
      fromMs,
      toMs: fromMs + random.between(500, 3 * SECOND_MS),
    });
  }
};

/** Thousands of dispatches pile up while the queue is not read. */
const backlogOfThousands: Complication = (setup, random) => {
  const { repository } = random.pick(setup.jobs);
  const firstRun = nextRun(setup);
  for (let index = 0, count = random.between(1000, 2500); index < count; index++)
    setup.jobs.push({ atMs: index * 200, durationMs: 2 * MINUTE_MS, repository, run: firstRun + (index >> 7) });
  setup.settings = { ...setup.settings, RUNNERS_MAXIMUM_COUNT: random.pick(['300', '-1']) };
  addIncident(setup, { kind: 'unreadQueues', fromMs: 0, toMs: random.between(5, 20) * MINUTE_MS });
};

/** Those that take long to simulate are drawn rarely. */
export const COMPLICATIONS: { chance: number; add: Complication }[] = [
  { chance: 0.005, add: burstOfHundreds },
  { chance: 0.0005, add: backlogOfThousands },
  { chance: 0.08, add: heldLegs },
  { chance: 0.1, add: specialMachine },
  { chance: 0.05, add: incident('noAssignments', MINUTES) },
  { chance: 0.04, add: incident('brokenBoots', MINUTES, A_NIGHT) },
  { chance: 0.04, add: incident('endedAtLaunch', MINUTES, A_NIGHT) },
  { chance: 0.05, add: incident('unreadQueues', MINUTES) },
  { chance: 0.05, add: incident('throttledSsm', [4 * SECOND_MS, 5 * MINUTE_MS]) },
  { chance: 0.02, add: incident('throttledTable', [20 * SECOND_MS, 5 * MINUTE_MS]) },
  { chance: 0.1, add: briefThrottles },
  { chance: 0.1, add: brokenRepository },
  { chance: 0.01, add: jobThatStaysQueued },
  { chance: 0.15, add: pendingRuns },
  { chance: 0.5, add: pushedRuns },
  { chance: 0.12, add: severalPools },
  { chance: 0.2, add: otherRunnersJobs },
  { chance: 0.12, add: smallScanBudget },
  { chance: 0.006, add: largeOrganization },
];
