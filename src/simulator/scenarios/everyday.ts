import { DAY_MS, HOUR_MS } from '../../runtime/clock.js';
import type { Scenario } from '../scenario.js';
import { RECOMMENDED } from '../settings.js';
import type { FaultPlan } from '../world/faults.js';
import { generateJobs, repositoriesOf } from './workload.js';

/** These rates are assumed. Users report that the flag lags and flips, but nobody has published how often. */
export const UNRELIABLE_BUSY_FLAG: FaultPlan = { rates: { flagLag: 0.5, staleFlag: 0.05 } };

export const busyDay: Scenario = {
  title: 'A busy day',
  description:
    '5,000 jobs in a day, with matrix bursts, cancellations, a cap of 80 instances and an unreliable busy flag.',
  settings: { ...RECOMMENDED, RUNNERS_MAXIMUM_COUNT: '80' },
  build: (random) => ({
    startAt: Date.parse('2026-03-18T00:00:00Z'),
    faults: UNRELIABLE_BUSY_FLAG,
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
  /** How long it ran. For a job that was cancelled before it started, this is a guess. */
  durationMs: number;
  /** `owner/name`. Jobs whose repository is not known are all put in one. */
  repository?: string;
  runId?: number;
  /** GitHub's id of the job. */
  id?: number;
  name?: string;
  /** How long it really waited for its runner, if that was recorded. */
  waitMs?: number;
  /** The time from its creation to its cancellation, if it was cancelled before it got a runner. */
  cancelledAfterMs?: number;
}

/** Replays the jobs on one uncapped fleet that serves them all. `jobs` must not be empty. */
export function historyScenario(jobs: PastJob[]): Scenario {
  const startAt = jobs.reduce((first, job) => Math.min(first, job.createdAt), Infinity);
  const specs = jobs.map(({ createdAt, durationMs, repository = 'acme/api', runId, id, name, cancelledAfterMs }) => ({
    atMs: createdAt - startAt,
    durationMs: Math.max(1, durationMs),
    repository,
    name: name && id ? `${name} (job ${id})` : id ? `job ${id}` : name,
    run: runId,
    cancelAfterMs: cancelledAfterMs,
  }));
  return {
    title: 'A simulated replay of your jobs',
    description:
      `${jobs.length.toLocaleString('en-US')} recorded ${jobs.length === 1 ? 'job' : 'jobs'}, on one pool that starts from the recommended settings and no maximum. ` +
      'Arrivals, durations and cancellations are yours. All the rest is simulated.',
    settings: { ...RECOMMENDED, RUNNERS_MAXIMUM_COUNT: '-1' },
    build: () => ({ startAt, faults: UNRELIABLE_BUSY_FLAG, jobs: specs.toSorted((a, b) => a.atMs - b.atMs) }),
  };
}
