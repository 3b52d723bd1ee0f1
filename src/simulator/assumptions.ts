// What a simulation takes for granted. Its results depend on these values, so they are reported with them.
import { MINUTE_MS, SECOND_MS } from '../runtime/clock.js';
import { DEFAULT_SWEEP_EVERY_MS, type Scenario, type Setup } from './scenario.js';
import { DEFAULT_BOOT_MS } from './world/ec2.js';
import { DEFAULT_LONGEST_STALE_FLAG_MS, FLAG_LAG_SECONDS, type FaultPlan } from './world/faults.js';

type Range = [least: number, most: number];

/** The assumptions that a user can change. */
export interface AdjustableAssumptions {
  /** From an instance's launch until its runner is online. */
  bootSeconds: Range;
  /** The share of jobs whose runner is still reported not busy just after they start. */
  flagLagRate: number;
  /** The share of jobs whose runner is reported not busy for a while in the middle. */
  staleFlagRate: number;
  sweepMinutes: number;
}

export interface Assumptions extends AdjustableAssumptions {
  flagLagSeconds: Range;
  longestStaleFlagSeconds: number;
  /** The scenario says when the busy flag is wrong, so the two rates do not apply. */
  flagIsScripted: boolean;
  otherFaultRates: NonNullable<FaultPlan['rates']>;
}

export function assumptionsOf(setup: Setup): Assumptions {
  const { bootMs = DEFAULT_BOOT_MS, sweepEveryMs = DEFAULT_SWEEP_EVERY_MS, faults = {}, jobs } = setup;
  const { flagLag = 0, staleFlag = 0, ...otherFaultRates } = faults.rates ?? {};
  return {
    bootSeconds: [bootMs[0] / SECOND_MS, bootMs[1] / SECOND_MS],
    flagLagRate: flagLag,
    flagLagSeconds: FLAG_LAG_SECONDS,
    staleFlagRate: staleFlag,
    longestStaleFlagSeconds: (faults.longestStaleFlagMs ?? DEFAULT_LONGEST_STALE_FLAG_MS) / SECOND_MS,
    flagIsScripted: jobs.length > 0 && jobs.every((job) => job.flagFalseMs),
    sweepMinutes: sweepEveryMs / MINUTE_MS,
    otherFaultRates,
  };
}

/** The same scenario, with the given assumptions in place of its own. */
export function withAssumptions(scenario: Scenario, changes: Partial<AdjustableAssumptions>): Scenario {
  const { bootSeconds, flagLagRate, staleFlagRate, sweepMinutes } = changes;
  return {
    ...scenario,
    build(random) {
      const setup = scenario.build(random);
      const rates = { ...setup.faults?.rates };
      if (flagLagRate !== undefined) rates.flagLag = flagLagRate;
      if (staleFlagRate !== undefined) rates.staleFlag = staleFlagRate;
      return {
        ...setup,
        faults: { ...setup.faults, rates },
        bootMs: bootSeconds ? [bootSeconds[0] * SECOND_MS, bootSeconds[1] * SECOND_MS] : setup.bootMs,
        sweepEveryMs: sweepMinutes ? sweepMinutes * MINUTE_MS : setup.sweepEveryMs,
      };
    },
  };
}
