import { DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS } from '../../runtime/clock.js';
import type { Scenario } from '../scenario.js';
import type { JobSpec } from '../world/truth.js';

const repository = 'acme/api';
const WINDOW = 'SCALE_DOWN_IDLE_CONFIRMATION_SECONDS';
/** The job check is off, to show what the window does alone. */
const WINDOW_ALONE = { [WINDOW]: '300', SCALE_DOWN_JOB_CHECK: 'false' };
/** The incidents happened on the stock module, which has no table. */
const DROP_IN = { module: 'stock', ledger: false, reconciler: false } as const;

export const laggingFlag: Scenario = {
  title: 'The busy flag lags a job’s start',
  description:
    'A job starts at 23:44:18. At 23:45:18 GitHub still reports its runner not busy, and accepts the DELETE.',
  settings: WINDOW_ALONE,
  compare: { name: WINDOW, values: ['0', '300'] },
  build: () => ({
    ...DROP_IN,
    startAt: Date.parse('2026-03-10T23:40:17.800Z'),
    sweepEveryMs: 5 * MINUTE_MS,
    runners: [{ owner: 'acme', ageMs: 2 * MINUTE_MS }],
    jobs: [{ repository, atMs: 4 * MINUTE_MS + 200, durationMs: 12 * MINUTE_MS, flagFalseMs: [[0, 70 * SECOND_MS]] }],
    jobEvents: false,
    pickUpMs: [0, 0],
  }),
};

export const flippingFlag: Scenario = {
  title: 'The busy flag turns false in the middle of a job',
  description: 'The flag is true at 03:05:10 and false at 03:10:12, when the job is 98% done.',
  settings: WINDOW_ALONE,
  compare: { name: WINDOW, values: ['0', '300'] },
  build: () => ({
    ...DROP_IN,
    startAt: Date.parse('2026-03-11T02:19:52Z'),
    sweepEveryMs: 302 * SECOND_MS,
    runners: [{ owner: 'acme', ageMs: MINUTE_MS }],
    jobs: [
      { repository, atMs: 80 * SECOND_MS, durationMs: 50 * MINUTE_MS, flagFalseMs: [[48 * MINUTE_MS, 50 * MINUTE_MS]] },
    ],
    jobEvents: false,
    pickUpMs: [0, 0],
  }),
};

export const stuckFlag: Scenario = {
  title: 'The busy flag stays wrong for longer than the window',
  description:
    'The flag is false for 17 minutes of a 30-minute job, so the window completes. Only the jobs API knows better.',
  settings: { [WINDOW]: '300' },
  compare: { name: 'SCALE_DOWN_JOB_CHECK', values: ['false', 'true'] },
  build: () => ({
    ...DROP_IN,
    startAt: Date.parse('2026-03-12T14:00:00Z'),
    sweepEveryMs: 302 * SECOND_MS,
    runners: [{ owner: 'acme', ageMs: MINUTE_MS }],
    jobs: [{ repository, atMs: MINUTE_MS, durationMs: 30 * MINUTE_MS, flagFalseMs: [[6 * MINUTE_MS, 23 * MINUTE_MS]] }],
    jobEvents: false,
    pickUpMs: [0, 0],
  }),
};

export const staleDispatches: Scenario = {
  title: 'Dispatches for jobs that were cancelled long ago',
  description:
    'A two-slot pool gets 10 live jobs in a day, and 23 dispatches for jobs cancelled up to three days before. ' +
    'Each runner is labelled for its own job, and idles for 90 minutes if that job never comes.',
  settings: {
    ENABLE_EPHEMERAL_RUNNERS: 'true',
    ENABLE_JOB_QUEUED_CHECK: 'false',
    RUNNERS_MAXIMUM_COUNT: '2',
    MINIMUM_RUNNING_TIME_IN_MINUTES: '90',
  },
  compare: { name: 'SCALE_UP_WAITED_CHECK', values: ['false', 'true'] },
  build(random) {
    const dead = Array.from({ length: 23 }, (_, index): JobSpec => {
      const atMs = -random.between(HOUR_MS, 3 * DAY_MS);
      return {
        repository,
        atMs,
        durationMs: MINUTE_MS,
        cancelAfterMs: 10 * MINUTE_MS,
        webhookAtMs: Math.floor(index / 6) * 6 * HOUR_MS,
      };
    });
    const live = Array.from({ length: 10 }, (_, index): JobSpec => {
      return {
        repository,
        atMs: 30 * MINUTE_MS + index * 140 * MINUTE_MS,
        durationMs: random.between(10, 30) * MINUTE_MS,
      };
    });
    return {
      ...DROP_IN,
      startAt: Date.parse('2026-03-13T00:00:00Z'),
      sweepEveryMs: 5 * MINUTE_MS,
      jobs: [...dead, ...live].map((job, index) => ({ ...job, labels: [`ghr-job:${index + 1}`] })),
    };
  },
};

export const stolenRunner: Scenario = {
  title: 'A job loses its runner to a sibling',
  description:
    'One slot. The second job’s dispatch waits for it, while that job takes the runner launched for the first. ' +
    'Its dispatch is then the only message left for the first job.',
  settings: { ENABLE_EPHEMERAL_RUNNERS: 'true', ENABLE_JOB_QUEUED_CHECK: 'false', RUNNERS_MAXIMUM_COUNT: '1' },
  compare: { name: 'SCALE_UP_FOLLOW_DISPLACED_JOBS', values: ['false', 'true'] },
  build: () => ({
    ...DROP_IN,
    startAt: Date.parse('2026-03-14T09:00:00Z'),
    sweepEveryMs: 5 * MINUTE_MS,
    // The job that GitHub serves first is the one whose webhook comes second.
    jobs: [
      { repository, atMs: 0, durationMs: 5 * MINUTE_MS, webhookAtMs: 20 * SECOND_MS },
      { repository, atMs: SECOND_MS, durationMs: 5 * MINUTE_MS },
    ],
    outOfTurn: 0,
  }),
};
