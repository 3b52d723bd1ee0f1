import type { Violation } from './checkers/findings.js';
import { Random } from './random.js';
import type { Setup } from './scenario.js';
import { chaos } from './scenarios/chaos.js';
import { simulate, type SimulateOptions } from './simulate.js';

/** What a campaign changes in every seed. */
export type Conditions = Pick<SimulateOptions, 'settings' | 'ledger' | 'withholdLedger' | 'agents'>;

interface Ablation extends Conditions {
  caughtBy: Violation['checker'];
  /** Picks out the seeds in which nothing else stands in for the protection, where those are rare. */
  isNeededIn?: (setup: Setup) => boolean;
}

/** Each protection, as the conditions that turn it off, and the checker that must then fail. */
export const ABLATIONS: Record<string, Ablation> = {
  window: {
    settings: { SCALE_DOWN_IDLE_CONFIRMATION_SECONDS: '0' },
    caughtBy: 'job-killed',
    isNeededIn: ({ scaleDownSettings, jobEvents, agents }) => !!scaleDownSettings && !jobEvents && !agents,
  },
  'job-check': { settings: { SCALE_DOWN_JOB_CHECK: 'false' }, caughtBy: 'job-killed' },
  'waited-check': { settings: { SCALE_UP_WAITED_CHECK: 'false' }, caughtBy: 'needless-boots' },
  'displaced-job-rule': { settings: { SCALE_UP_FOLLOW_DISPLACED_JOBS: 'false' }, caughtBy: 'job-stranded' },
  ledger: { withholdLedger: true, caughtBy: 'over-maximum' },
};

export interface SeedResult {
  seed: number;
  violations: Violation[];
  /** Counts that add up over seeds. */
  totals: Record<string, number>;
  /** How often each cause kept a checker from failing, by `checker: cause`. */
  excused: Record<string, number>;
}

export async function runSeed(seed: number, conditions: Conditions = {}): Promise<SeedResult> {
  const result = await simulate(chaos, { ...conditions, seed });
  const { jobs, boots, needlessBoots, jobsKilledInRace, jobsOfferedAgain, violations } = result;
  if (conditions.agents && jobsKilledInRace > 0)
    violations.push({
      checker: 'job-killed',
      detail: 'a job was killed in a race, which agents rule out',
    });
  const faults = Object.values(result.faultsStruck).reduce((sum, count) => sum + count, 0);
  const excused = Object.entries(result.excused).flatMap(([checker, causes]) =>
    Object.entries(causes).map(([cause, count]) => [`${checker}: ${cause}`, count] as const),
  );
  return {
    seed,
    violations,
    totals: { jobs, boots, needlessBoots, jobsKilledInRace, jobsOfferedAgain, faults },
    excused: Object.fromEntries(excused),
  };
}

/** The first seed at which the named checker fails with a protection off, and passes with it on. */
export async function firstCatch(
  { caughtBy, isNeededIn = () => true, ...conditions }: Ablation,
  mostSeeds: number,
): Promise<SeedResult | undefined> {
  const isCaught = ({ violations }: SeedResult) => violations.some(({ checker }) => checker === caughtBy);
  for (let seed = 1, tried = 0; tried < mostSeeds; seed++) {
    if (!isNeededIn(chaos.build(new Random(seed).fork()))) continue;
    tried += 1;
    const result = await runSeed(seed, conditions);
    if (isCaught(result) && !isCaught(await runSeed(seed))) return result;
  }
  return undefined;
}
