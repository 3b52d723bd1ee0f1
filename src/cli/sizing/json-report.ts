import { SECOND_MS } from '../../runtime/clock.js';
import { toIsoTime } from '../../runtime/iso-time.js';
import { roundToCents } from '../format.js';
import { chartPoints, dollarsPerDay, toSeconds } from './figures.js';
import type { Part } from './parts.js';
import type { Run, Sizing } from './sizing.js';
import { caveatsOf, terraformOf, verdictOf, warmPoolOf } from './wording.js';

const partJson = ({ from, to, jobs }: Part) => ({ from: toIsoTime(from), to: toIsoTime(to), jobs: jobs.length });

function runJson(run: Run) {
  const { jobsKilled, jobsStranded, needlessBoots, waitSeconds, instanceHours, standbyHours, violations } = run.result;
  return {
    percentileWaitSeconds: toSeconds(run.waitMs),
    shareOnTime: run.onTime,
    costDollars: roundToCents(run.dollars),
    diskDollars: roundToCents(run.diskDollars),
    dollarsPerDay: roundToCents(dollarsPerDay(run)),
    waitSeconds,
    instanceHours,
    standbyHours,
    jobsKilled,
    jobsStranded,
    needlessBoots,
    violations,
  };
}

export function sizingJson(sizing: Sizing) {
  const { goal, conditions, chosen } = sizing;
  return {
    target: { waitSeconds: goal.waitMs / SECOND_MS, percentile: goal.percentile, timeZone: goal.timeZone },
    verdict: verdictOf(sizing),
    warmPool: warmPoolOf(sizing) ?? null,
    terraform: terraformOf(sizing) ?? null,
    earlier: { ...partJson(sizing.earlier), chosen: chosen ? runJson(chosen.earlier) : null },
    later: {
      ...partJson(sizing.later),
      chosen: chosen ? runJson(chosen.later) : null,
      noPool: runJson(sizing.baseline),
    },
    chart: chartPoints(sizing).map((point) => ({
      percentileWaitSeconds: toSeconds(point.waitMs),
      shareOnTime: point.onTime,
      dollarsPerDay: roundToCents(point.dollarsPerDay),
      source: point.source,
      hasPool: point.hasPool,
      isChosen: point.isChosen,
    })),
    seed: conditions.seed,
    settings: conditions.settings,
    notModelled: conditions.notModelled,
    assumptions: {
      ...sizing.assumptions,
      hourlyRate: conditions.price.dollarsPerHour,
      hourlyRateIsAssumed: conditions.price.assumed,
      standbyStartSeconds: goal.standbyStartSeconds,
      diskGb: goal.disk.gb,
      diskRate: goal.disk.dollarsPerGbMonth,
    },
    caveats: caveatsOf(sizing),
  };
}
