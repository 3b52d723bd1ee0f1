import { DAY_MS, HOUR_MS } from '../../runtime/clock.js';
import type { Scenario } from '../scenario.js';
import { RECOMMENDED } from '../settings.js';
import { FLEET_LABELS } from '../world/github.js';
import { UNRELIABLE_BUSY_FLAG } from './everyday.js';
import { generateJobs, repositoriesOf } from './workload.js';

const JOBS = 53_000;
const JOBS_IN_PEAK_HOUR = 8500;
const PEAK_HOUR = 15;
const REPOSITORIES = repositoriesOf('acme', 3000);
const OTHER_POOLS = Array.from({ length: 9 }, (_, index) => `size-${index + 1}`).map((key) => ({
  key,
  labels: ['self-hosted', 'linux', key],
}));
const POOL_LABELS = [FLEET_LABELS, ...OTHER_POOLS.map(({ labels }) => labels)];

/** The jobs of each hour: they rise towards the peak and fall after it, and the night is never empty. */
function jobsByHour(): number[] {
  const weights = Array.from({ length: DAY_MS / HOUR_MS }, (_, hour) =>
    hour === PEAK_HOUR ? 0 : 1 + 4 * Math.exp(-(((hour - PEAK_HOUR) / 4) ** 2)),
  );
  const total = weights.reduce((sum, weight) => sum + weight);
  const counts = weights.map((weight) => Math.floor(((JOBS - JOBS_IN_PEAK_HOUR) * weight) / total));
  counts[PEAK_HOUR] = JOBS_IN_PEAK_HOUR;
  counts[0]! += JOBS - counts.reduce((sum, count) => sum + count);
  return counts;
}

/** `scale` multiplies the number of jobs, and `hours` keeps only that stretch of the day. */
export const largeFleet = ({ scale = 1, hours = [0, 24] as [from: number, to: number] } = {}): Scenario => ({
  title: 'A large fleet',
  description:
    '53,000 jobs in a day and 8,500 in its peak hour, in ten pools and one organisation of 3,000 repositories.',
  settings: { ...RECOMMENDED, RUNNERS_MAXIMUM_COUNT: '1000', SSM_WRITES_PER_SECOND: '5' },
  build(random) {
    /** A few repositories and pools have most of the work. */
    const pickUnevenly = <T>(items: T[], skew: number) => items[Math.floor(random.next() ** skew * items.length)]!;
    const repositories = Array.from({ length: 5000 }, () => pickUnevenly(REPOSITORIES, 12));
    let firstRun = 0;
    const jobs = jobsByHour()
      .slice(...hours)
      .flatMap((count, hour) => {
        const ofHour = generateJobs(random, {
          jobs: Math.round(count * scale),
          repositories,
          arrival: () => hour * HOUR_MS + random.between(0, HOUR_MS - 10_000),
          largestMatrix: 60,
          longestJobMs: 2 * HOUR_MS,
          cancelled: 0.05,
        }).map((job) => ({ ...job, run: firstRun + job.run!, runsOn: pickUnevenly(POOL_LABELS, 2), pushed: true }));
        firstRun += ofHour.length;
        return ofHour;
      });
    return {
      startAt: Date.parse('2026-03-18T00:00:00Z') + hours[0] * HOUR_MS,
      faults: UNRELIABLE_BUSY_FLAG,
      agents: { share: 1 },
      instanceEvents: true,
      otherPools: OTHER_POOLS,
      quietRepositories: REPOSITORIES,
      jobs,
    };
  },
});
