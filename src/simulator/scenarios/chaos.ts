import { HOUR_MS, MINUTE_MS, SECOND_MS } from '../../runtime/clock.js';
import type { Environment } from '../../settings/parse.js';
import type { Random } from '../random.js';
import type { Scenario, Setup } from '../scenario.js';
import { RECOMMENDED } from '../settings.js';
import { FAULTS, LOSSES, SERVICES, type FaultPlan } from '../world/faults.js';
import { RETRY_QUEUE } from '../world/world.js';
import { addBaking } from './baking.js';
import { COMPLICATIONS } from './complications.js';
import { joinEnterprise } from './enterprise.js';
import { useScaleSet } from './scale-set.js';
import { generateJobs, repositoriesOf } from './workload.js';

const HIGHEST_RATES: Record<(typeof FAULTS)[number], number> = {
  flagLag: 1,
  staleFlag: 0.5,
  shownOffline: 0.1,
  hungRunner: 0.02,
  wedgedRunner: 0.05,
  badFaith: 0.3,
  listingSlip: 0.2,
  lostWebhook: 0.3,
  lateWebhook: 0.3,
  duplicateWebhook: 0.3,
  lostMessage: 0.1,
  duplicateMessage: 0.2,
  lostAcknowledgement: 0.2,
  serverError: 0.1,
  lostReply: 0.05,
  rateLimit: 0.01,
  crash: 0.02,
  ec2Lag: 0.5,
  capacityError: 0.5,
  failedBoot: 0.3,
  spotReclaim: 0.2,
  standbyReverts: 0.5,
  vanishingTags: 1,
  overlap: 0.3,
  coldStart: 1,
};

function drawFaults(random: Random, mayLoseJobs: boolean, untilMs: number): FaultPlan {
  // Each run leaves some faults out, so that the common ones do not hide the rare.
  const drawn = FAULTS.filter((fault) => random.chance(0.6) && (mayLoseJobs || !LOSSES.includes(fault)));
  const services = SERVICES.filter((service) => mayLoseJobs || (service !== 'ssm' && service !== 'sqs'));
  const outages = Array.from({ length: random.between(0, 2) }, () => {
    const fromMs = random.between(0, untilMs);
    const lastsMs = random.chance(0.05)
      ? random.between(HOUR_MS, 5 * HOUR_MS)
      : random.between(MINUTE_MS, 15 * MINUTE_MS);
    return { service: random.pick(services), fromMs, toMs: fromMs + lastsMs };
  });
  return {
    rates: Object.fromEntries(drawn.map((fault) => [fault, random.next() * HIGHEST_RATES[fault]])),
    outages,
    untilMs,
  };
}

function drawSettings(random: Random): Environment {
  const retry = { enable: true, maxAttempts: random.between(1, 9), queueUrl: RETRY_QUEUE };
  return {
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

/** Sizes that rise and fall, with standbys wherever there is a table for them. */
function addWarmSchedule(setup: Setup, random: Random, periodMs: number): void {
  const stepMs = random.between(3, 20) * MINUTE_MS;
  const events = Array.from({ length: random.between(1, 4) }, () => ({
    poolSize: random.pick([0, 0, 1, 3]),
    standbySize: setup.ledger ? random.pick([0, 1, 3, 8]) : 0,
  }));
  setup.warmPoolAt = (now) => events[Math.floor((now - setup.startAt) / stepMs) % events.length]!;
  setup.warmPoolIsAbandoned = random.chance(0.3);
  setup.imageChangesAtMs = Array.from({ length: random.between(0, 2) }, () => random.between(0, periodMs));
  setup.settings = { ...setup.settings, STANDBY_MAX_AGE_MINUTES: random.pick(['30', '1440']) };
}

/** The campaign's scenario: each seed draws its own fleet, workload and faults. */
export const chaos: Scenario = {
  title: 'A random fleet with random faults',
  description: 'What the campaign runs: the seed draws the settings, the workload and the faults, which then stop.',
  settings: RECOMMENDED,
  build(random): Setup {
    const reconciler = random.chance(0.75);
    const settings = drawSettings(random);
    const organization = settings.ENABLE_ORGANIZATION_RUNNERS === 'true';
    const periodMs = random.between(5, 40) * MINUTE_MS;
    const repositories = [
      ...repositoriesOf('acme', random.between(1, 3)),
      ...(random.chance(0.2) ? ['globex/site'] : []),
    ];
    const setup: Setup = {
      startAt: Date.parse('2026-03-18T09:00:00Z'),
      jobs: generateJobs(random, {
        jobs: random.between(3, 25),
        repositories,
        arrival: () => random.between(0, periodMs),
        largestMatrix: 8,
        longestJobMs: random.pick([10 * MINUTE_MS, HOUR_MS, 2 * HOUR_MS]),
        cancelled: random.pick([0, 0.2, 0.5]),
      }),
      quietRepositories: repositories,
      settings: { ...settings, RUNNER_OWNER: organization ? 'acme' : repositories[0] },
      // Without the reconciler, nothing is promised to a job that has lost its dispatch or its runner. So most such
      // runs lose none, and all their waits are judged.
      faults: drawFaults(random, reconciler || random.chance(0.15), periodMs + 10 * MINUTE_MS),
      reconciler,
      ledger: random.chance(0.5),
      module: random.chance(0.7) ? 'ours' : 'stock',
      scaleUpConcurrency: random.pick([1, 1, 3, 5]),
      sweepEveryMs: random.pick([MINUTE_MS, MINUTE_MS, 5 * MINUTE_MS]),
      reconcileEveryMs: random.chance(0.1) ? MINUTE_MS : 5 * MINUTE_MS,
      buildQueueDelayMs: random.pick([0, 30 * SECOND_MS]),
      bootMs: [30 * SECOND_MS, random.between(1, 4) * MINUTE_MS],
      pickUpMs: [random.pick([0, 2 * SECOND_MS]), 6 * SECOND_MS],
      jobEvents: random.chance(0.8),
      poolSize: random.pick([0, 0, 0, 1, 2]),
    };
    for (const { chance, add } of COMPLICATIONS) if (random.chance(chance)) add(setup, random);
    if (random.chance(0.3)) setup.agents = { share: random.pick([0.5, 1]), silent: random.pick([0, 0.3]) };
    setup.instanceEvents = random.chance(0.3);
    if (random.chance(0.3)) addWarmSchedule(setup, random, periodMs);
    if (random.chance(0.15)) joinEnterprise(setup, random);
    if (random.chance(0.12)) useScaleSet(setup, random);
    if (random.chance(0.1)) addBaking(setup, random.fork());
    return setup;
  },
};
