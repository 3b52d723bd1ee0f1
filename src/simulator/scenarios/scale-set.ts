import { HOUR_MS, MINUTE_MS } from '../../runtime/clock.js';
import type { Random } from '../random.js';
import type { Setup } from '../scenario.js';
import { SET_NAME } from '../settings.js';
import { SET_FAULTS, type Incident } from '../world/faults.js';

const HIGHEST_RATES: Record<(typeof SET_FAULTS)[number], number> = {
  lostNews: 0.3,
  earlyCompletion: 0.5,
  expiredSession: 0.1,
  vanishedSet: 0.05,
};

/** Makes the default pool a scale set, with the faults of one. Any other pool keeps its webhook. */
export function useScaleSet(setup: Setup, random: Random): void {
  const { settings = {}, faults = {} } = setup;
  const enterprise = settings.RUNNER_ENTERPRISE;
  const owner = enterprise ? `enterprises/${enterprise}` : settings.RUNNER_OWNER!;
  setup.scaleSet = { owner, mustAcquire: random.chance(0.3) };
  // The incumbent's module has no scale sets.
  setup.module = 'ours';
  setup.settings = {
    ...settings,
    ENABLE_EPHEMERAL_RUNNERS: 'true',
    ENABLE_JIT_CONFIG: 'true',
  };

  // A job that GitHub assigns and never hands out would take up the set's capacity, which no listener can help.
  setup.jobs = setup.jobs.filter(({ zombie }) => !zombie);
  for (const job of setup.jobs) {
    if (!job.runsOn) Object.assign(job, { runsOn: [SET_NAME], labels: [] });
    if (!enterprise && !`${job.repository}/`.startsWith(`${owner}/`))
      job.repository = owner.includes('/') ? owner : `${owner}/api`;
  }

  const wrongCounts = (['stuckCount', 'zeroCount'] as const)
    .filter(() => random.chance(0.3))
    .map((kind): Incident => {
      const fromMs = Math.max(0, random.pick(setup.jobs).atMs - MINUTE_MS);
      return { kind, fromMs, toMs: fromMs + random.between(5 * MINUTE_MS, 3 * HOUR_MS) };
    });
  const rates = SET_FAULTS.filter(() => random.chance(0.5)).map((one) => [one, random.next() * HIGHEST_RATES[one]]);
  setup.faults = {
    ...faults,
    rates: { ...faults.rates, ...Object.fromEntries(rates) },
    incidents: [...(faults.incidents ?? []), ...wrongCounts],
  };
}
