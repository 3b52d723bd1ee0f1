// Situations in which a control plane without a memory breaks a promise. Each should end with no violation.
import { HOUR_MS, MINUTE_MS, SECOND_MS } from '../../runtime/clock.js';
import type { Scenario, Setup } from '../scenario.js';
import { RECOMMENDED } from '../settings.js';
import type { JobSpec } from '../world/truth.js';
import { repositoriesOf } from './workload.js';

function strain(title: string, description: string, maximum: number, setup: Omit<Setup, 'startAt'>): Scenario {
  return {
    title,
    description,
    settings: { ...RECOMMENDED, RUNNERS_MAXIMUM_COUNT: String(maximum) },
    build: () => ({ startAt: Date.parse('2026-03-19T09:00:00Z'), ...setup }),
  };
}

const jobs = (count: number, spec: (index: number) => Partial<JobSpec>): JobSpec[] =>
  Array.from({ length: count }, (_, index) => ({
    atMs: 0,
    durationMs: 5 * MINUTE_MS,
    repository: 'acme/api',
    ...spec(index),
  }));

const LARGE_ORGANIZATION = repositoriesOf('acme', 3000);

export const STRAINS: Record<string, Scenario> = {
  'held-matrix': strain(
    'A matrix that runs one leg at a time',
    'Eight legs of 35 minutes with max-parallel: 1. All read queued from the start, and no event marks a leg’s turn.',
    -1,
    { jobs: jobs(8, () => ({ run: 1, maxParallel: 1, durationMs: 35 * MINUTE_MS })) },
  ),
  'late-loss': strain(
    'An old job loses its runner',
    'A job waits four hours for the only slot, and then its first two instances never come online.',
    1,
    { jobs: jobs(2, (index) => (index === 0 ? { durationMs: 4 * HOUR_MS } : { atMs: 5 * MINUTE_MS, failedBoots: 2 })) },
  ),
  'quiet-repositories': strain(
    'Failed boots in a large organisation',
    'In an organisation of 3,000 repositories, 20 jobs in quiet ones each lose their first instance.',
    -1,
    {
      quietRepositories: LARGE_ORGANIZATION,
      jobs: jobs(20, (index) => ({
        repository: LARGE_ORGANIZATION[100 + index * 145],
        labels: [`ghr-job:${index}`],
        failedBoots: 1,
      })),
    },
  ),
  'idle-organization': strain(
    'A large organisation with little to do',
    'An organisation of 3,000 repositories runs one job, and its reconciler runs every minute.',
    -1,
    {
      quietRepositories: LARGE_ORGANIZATION,
      reconcileEveryMs: MINUTE_MS,
      jobs: jobs(1, () => ({ atMs: 40 * MINUTE_MS })),
    },
  ),
  'cancelled-burst': strain(
    'A burst that is cancelled at once',
    '30 jobs are cancelled ten seconds after they were queued, while their dispatches wait out a delay of 30 seconds.',
    -1,
    {
      buildQueueDelayMs: 30 * SECOND_MS,
      scaleUpConcurrency: 3,
      jobs: jobs(30, () => ({ run: 1, cancelAfterMs: 10 * SECOND_MS })),
    },
  ),
  'parallel-scale-up': strain(
    'Three scale-ups at once',
    '30 dispatches reach three invocations of scale-up at the same moment, in a pool with a maximum of 10.',
    10,
    { scaleUpConcurrency: 3, jobs: jobs(30, () => ({ run: 1, webhookAtMs: SECOND_MS })) },
  ),
};
