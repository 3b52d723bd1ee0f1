import { HOUR_MS, MINUTE_MS, SECOND_MS } from '../../runtime/clock.js';
import type { Environment } from '../../settings/parse.js';
import type { Random } from '../random.js';
import type { Scenario, Setup } from '../scenario.js';
import { RECOMMENDED } from '../settings.js';
import type { Fault, FaultPlan } from '../world/faults.js';
import { RETRY_QUEUE } from '../world/world.js';
import { generateJobs, repositoriesOf } from './workload.js';

/** The highest rate of each fault. */
const ALWAYS_SURVIVABLE: Partial<Record<Fault, number>> = {
  flagLag: 1,
  staleFlag: 0.5,
  shownOffline: 0.1,
  hungRunner: 0.02,
  listingSlip: 0.2,
  lateWebhook: 0.3,
  duplicateWebhook: 0.3,
  duplicateMessage: 0.2,
  lostAcknowledgement: 0.2,
  ec2Lag: 0.5,
  capacityError: 0.5,
  overlap: 0.3,
};

/** These can cost a job its only dispatch or its only runner, and then nothing but the reconciler brings it back. */
const NEED_THE_RECONCILER: Partial<Record<Fault, number>> = {
  lostWebhook: 0.3,
  lostMessage: 0.1,
  failedBoot: 0.3,
  spotReclaim: 0.2,
  serverError: 0.1,
  lostReply: 0.05,
  rateLimit: 0.01,
  crash: 0.02,
};

function drawFaults(random: Random, reconciler: boolean, untilMs: number): FaultPlan {
  // Each run leaves some faults out, so that the common ones do not hide the rare.
  const drawn = Object.entries({ ...ALWAYS_SURVIVABLE, ...(reconciler && NEED_THE_RECONCILER) }).filter(() =>
    random.chance(0.6),
  );
  const outages = Array.from({ length: random.between(0, 2) }, () => {
    const fromMs = random.between(0, untilMs);
    const service = random.pick(reconciler ? (['github', 'ec2', 'ssm', 'sqs'] as const) : (['github', 'ec2'] as const));
    return { service, fromMs, toMs: Math.min(untilMs, fromMs + random.between(MINUTE_MS, 15 * MINUTE_MS)) };
  });
  return {
    rates: Object.fromEntries(drawn.map(([fault, highest]) => [fault, random.next() * highest])),
    outages,
    untilMs,
  };
}

function drawSettings(random: Random, reconciler: boolean): Environment {
  const retry = { enable: true, maxAttempts: random.between(1, 9), queueUrl: RETRY_QUEUE };
  return {
    ENABLE_RECONCILER: String(reconciler),
    ENABLE_EPHEMERAL_RUNNERS: String(random.chance(0.7)),
    ENABLE_JIT_CONFIG: String(random.chance(0.8)),
    ENABLE_ORGANIZATION_RUNNERS: String(random.chance(0.7)),
    ENABLE_JOB_QUEUED_CHECK: String(random.chance(0.3)),
    RUNNERS_MAXIMUM_COUNT: random.pick(['1', '2', '3', '5', '10', '-1']),
    RUNNER_NAME_PREFIX: random.pick(['', 'ci_']),
    JOB_RETRY_CONFIG: random.chance(0.3) ? JSON.stringify(retry) : '',
    SCALE_DOWN_MAX_TERMINATIONS: random.pick(['', '', '1', '50%']),
    SCALE_DOWN_MAX_AGE_MINUTES: random.pick(['', '', '20']),
    SCALE_DOWN_HUNG_GRACE_MINUTES: random.pick(['30', '60']),
  };
}

/** The campaign's scenario: each seed draws its own fleet, workload and faults. */
export const chaos: Scenario = {
  title: 'A random fleet with random faults',
  description: 'What the campaign runs: the seed draws the settings, the workload and the faults, which then stop.',
  settings: RECOMMENDED,
  build(random): Setup {
    const reconciler = random.chance(0.7);
    const settings = drawSettings(random, reconciler);
    const organization = settings.ENABLE_ORGANIZATION_RUNNERS === 'true';
    const periodMs = random.between(5, 40) * MINUTE_MS;
    const repositories = [
      ...repositoriesOf('acme', random.between(1, 3)),
      ...(random.chance(0.2) ? ['globex/site'] : []),
    ];
    const jobs = generateJobs(random, {
      jobs: random.between(3, 25),
      repositories,
      arrival: () => random.between(0, periodMs),
      largestMatrix: 8,
      longestJobMs: random.pick([10 * MINUTE_MS, HOUR_MS, 2 * HOUR_MS]),
      cancelled: random.pick([0, 0.2, 0.5]),
    });
    if (random.chance(0.02)) jobs.push({ atMs: 0, durationMs: MINUTE_MS, repository: repositories[0]!, zombie: true });

    const setup: Setup = {
      startAt: Date.parse('2026-03-18T09:00:00Z'),
      jobs,
      quietRepositories: repositories,
      settings: { ...settings, RUNNER_OWNER: organization ? 'acme' : repositories[0] },
      faults: drawFaults(random, reconciler, periodMs + 10 * MINUTE_MS),
      sweepEveryMs: random.pick([MINUTE_MS, MINUTE_MS, 5 * MINUTE_MS]),
      buildQueueDelayMs: random.pick([0, 30 * SECOND_MS]),
      bootMs: [30 * SECOND_MS, random.between(1, 4) * MINUTE_MS],
      pickUpMs: [random.pick([0, 2 * SECOND_MS]), 6 * SECOND_MS],
      jobEvents: reconciler || random.chance(0.5),
      poolSize: random.pick([0, 0, 0, 1, 2]),
    };
    return organization && random.chance(0.15) ? tooLargeToScan(setup) : setup;
  },
};

/** Here the window is on its own wherever a job event is missing, so the flag may not lie for a whole window. */
const tooLargeToScan = (setup: Setup): Setup => ({
  ...setup,
  quietRepositories: [...repositoriesOf('acme', 12, 'quiet'), ...(setup.quietRepositories ?? [])],
  // Spread out, so that a runner often works for another repository than its tags suggest.
  jobs: setup.jobs.map((job) => ({ ...job, repository: `acme/repo-${(job.run ?? 0) % 4}` })),
  scaleDownSettings: { GITHUB_SCAN_MAX_REQUESTS: '10' },
  // A hung runner whose job event was lost would be kept for five days.
  faults: {
    ...setup.faults,
    rates: { ...setup.faults?.rates, hungRunner: 0, staleFlag: 1 },
    longestStaleFlagMs: 2 * MINUTE_MS,
  },
  sweepEveryMs: MINUTE_MS,
  // The flag's lag, and a stale spell that follows on from it.
  blindMs: 70 * SECOND_MS + 2 * MINUTE_MS,
});
