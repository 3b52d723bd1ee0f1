import type { Violation } from './checkers/findings.js';
import { Random } from './random.js';
import { chaos } from './scenarios/chaos.js';
import { simulate, type SimulateOptions } from './simulate.js';

/** What a campaign changes in every seed. */
export type Conditions = Pick<SimulateOptions, 'settings' | 'ledger' | 'agents'>;

export interface SeedResult {
  seed: number;
  violations: Violation[];
  /** Counts that add up over seeds. */
  totals: Record<string, number>;
  /** How often each cause kept a checker from failing, by `checker: cause`. */
  excused: Record<string, number>;
}

/** One seed, with every decision, and with the fleet, the jobs and the faults that it drew. */
export async function traceSeed(seed: number, conditions: Conditions = {}) {
  const result = await simulate(chaos, { ...conditions, seed, trace: true });
  return { ...result, setup: chaos.build(new Random(seed).fork()) };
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
