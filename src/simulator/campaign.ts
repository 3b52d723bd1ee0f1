import type { Environment } from '../settings/parse.js';
import type { Violation } from './checkers.js';
import { chaos } from './scenarios/chaos.js';
import { simulate } from './simulate.js';

/** Each protection, as the settings that turn it off, and the checker that must then fail. */
export const ABLATIONS: Record<string, { settings: Environment; caughtBy: Violation['checker'] }> = {
  // The job check is on by default only with a window, so it is kept on by hand.
  window: {
    settings: { SCALE_DOWN_IDLE_CONFIRMATION_SECONDS: '0', SCALE_DOWN_JOB_CHECK: 'true' },
    caughtBy: 'job-killed',
  },
  'job-check': { settings: { SCALE_DOWN_JOB_CHECK: 'false' }, caughtBy: 'job-killed' },
  'waited-check': { settings: { SCALE_UP_WAITED_CHECK: 'false' }, caughtBy: 'needless-boots' },
  'displaced-job-rule': { settings: { SCALE_UP_FOLLOW_DISPLACED_JOBS: 'false' }, caughtBy: 'job-stranded' },
};

export interface SeedResult {
  seed: number;
  violations: Violation[];
  /** Counts that add up over seeds. */
  totals: Record<string, number>;
}

export async function runSeed(seed: number, settings: Environment = {}): Promise<SeedResult> {
  const { jobs, boots, needlessBoots, jobsKilledInRace, faultsStruck, violations } = await simulate(chaos, {
    seed,
    settings,
  });
  const faults = Object.values(faultsStruck).reduce((sum, count) => sum + count, 0);
  return { seed, violations, totals: { jobs, boots, needlessBoots, jobsKilledInRace, faults } };
}

/** The first seed at which the named checker fails with a protection off, and passes with it on. */
export async function firstCatch(
  ablation: (typeof ABLATIONS)[string],
  lastSeed: number,
): Promise<SeedResult | undefined> {
  const isCaught = ({ violations }: SeedResult) => violations.some(({ checker }) => checker === ablation.caughtBy);
  for (let seed = 1; seed <= lastSeed; seed++) {
    const result = await runSeed(seed, ablation.settings);
    if (isCaught(result) && !isCaught(await runSeed(seed))) return result;
  }
  return undefined;
}
