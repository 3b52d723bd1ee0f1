import { largeFleet, SCENARIOS, simulate } from '../../dist/lib/simulator/index.js';

const MINUTE_MS = 60_000;
const PEAK_HOUR = [15, 16];

export async function timeScenario(name) {
  const startedAt = performance.now();
  const { jobs, jobsKilled, jobsStranded, boots, needlessBoots, githubQuota, violations } = await simulate(
    SCENARIOS[name],
  );
  const seconds = Number(((performance.now() - startedAt) / 1000).toFixed(1));
  const figures = { jobs, jobsKilled, jobsStranded, boots, needlessBoots, busiestHourOfQuota: githubQuota.busiestHour };
  console.table({ [name]: { seconds, ...figures, violations: violations.length } });
}

/** The peak hour's jobs arrive in six minutes, which is ten times their rate. */
function tenTimesThePeak(changes, settings) {
  const peak = largeFleet({ hours: PEAK_HOUR });
  function build(random) {
    const setup = peak.build(random);
    return { ...setup, ...changes, jobs: setup.jobs.map((job) => ({ ...job, atMs: Math.round(job.atMs / 10) })) };
  }
  return { ...peak, settings: { ...peak.settings, RUNNERS_MAXIMUM_COUNT: '10000', ...settings }, build };
}

const LOADS = {
  'a quiet hour': () => largeFleet({ hours: [3, 4] }),
  'the peak hour': () => largeFleet({ hours: PEAK_HOUR }),
  // The limits are raised, so that the launches keep up.
  'ten times its rate': () =>
    tenTimesThePeak({ rateLimitScale: 10 }, { GITHUB_POINTS_PER_MINUTE: '8500', SSM_WRITES_PER_SECOND: '50' }),
  // They are not, so thousands of dispatches wait.
  'the same, as a backlog': () => tenTimesThePeak(),
};

/** What one job costs under each load, with its share of all that the schedules cost until the fleet has drained. */
export async function printJobCosts() {
  const rows = {};
  for (const [name, scenario] of Object.entries(LOADS)) {
    const { jobs, apiCalls, tableUnits, waitSeconds, violations } = await simulate(scenario());
    const perJob = (count) => Number((count / jobs).toFixed(1));
    rows[name] = {
      jobs,
      'GitHub calls': perJob(apiCalls.github),
      'AWS calls': perJob(apiCalls.aws),
      'read units': perJob(tableUnits.read),
      'write units': perJob(tableUnits.write),
      'p99 wait, min': Math.round((waitSeconds.p99 * 1000) / MINUTE_MS),
      violations: violations.length,
    };
  }
  console.table(rows);
}
