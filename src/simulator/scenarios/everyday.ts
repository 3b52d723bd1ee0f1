import { DAY_MS, HOUR_MS } from '../../runtime/clock.js';
import type { Scenario } from '../scenario.js';
import { RECOMMENDED } from '../settings.js';
import type { FaultPlan } from '../world/faults.js';
import { generateJobs, repositoriesOf } from './workload.js';

/** Assumed rates. Users report that the flag lags and flips, but nobody has published how often. */
const LYING_FLAG: FaultPlan = { rates: { flagLag: 0.5, staleFlag: 0.05 } };

export const busyDay: Scenario = {
  title: 'A busy day',
  description: '5,000 jobs in a day, with matrix bursts, cancellations, a cap of 80 instances and a flag that lies.',
  settings: { ...RECOMMENDED, RUNNERS_MAXIMUM_COUNT: '80' },
  build: (random) => ({
    startAt: Date.parse('2026-03-18T00:00:00Z'),
    faults: LYING_FLAG,
    jobs: generateJobs(random, {
      jobs: 5000,
      repositories: repositoriesOf('acme', 8),
      arrival: () => (random.between(0, DAY_MS) + random.between(0, DAY_MS)) >> 1,
      largestMatrix: 24,
      longestJobMs: HOUR_MS,
      cancelled: 0.1,
    }),
  }),
};

/** A job of a team's own history. */
export interface PastJob {
  /** Milliseconds since the epoch. */
  createdAt: number;
  /** How long it ran. For one that was cancelled before it started, any guess will do. */
  durationMs: number;
  /** `owner/name`; one repository stands in where it is not known. */
  repository?: string;
  runId?: number;
  /** GitHub's id of the job. */
  id?: number;
  name?: string;
  /** How long it really waited for its runner, if that was recorded. */
  waitMs?: number;
  /** From its creation, if it was cancelled before it got a runner. */
  cancelledAfterMs?: number;
}

/** Replays the jobs on one uncapped fleet that serves them all. `jobs` must not be empty. */
export function historyScenario(jobs: PastJob[]): Scenario {
  const startAt = jobs.reduce((first, job) => Math.min(first, job.createdAt), Infinity);
  const specs = jobs.map(({ createdAt, durationMs, repository = 'acme/api', runId, cancelledAfterMs }) => ({
    atMs: createdAt - startAt,
    durationMs: Math.max(1, durationMs),
    repository,
    run: runId,
    cancelAfterMs: cancelledAfterMs,
  }));
  return {
    title: 'Your history',
    description: `${jobs.length} recorded job(s) under the recommended settings, with a flag that lies.`,
    settings: { ...RECOMMENDED, RUNNERS_MAXIMUM_COUNT: '-1' },
    build: () => ({ startAt, faults: LYING_FLAG, jobs: specs.toSorted((a, b) => a.atMs - b.atMs) }),
  };
}
