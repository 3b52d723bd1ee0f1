// Finds, with the queue model, the schedules that are worth their cost.
import { SECOND_MS } from '../../runtime/clock.js';
import type { Goal } from './goal.js';
import type { Outcome, QueueModel } from './queue-model.js';
import { allDay, periodCount, type Calendar, type Schedule, type Sizes } from './schedule.js';
import { allowedLate, judgeWaits, type Waits } from './waits.js';

/** Besides the target, the cheapest schedule is sought for each of these waits, to draw the chart. */
const CHART_WAITS_MS = [6, 10, 15, 20, 25, 30, 45, 60, 90, 120, 180, 300].map((seconds) => seconds * SECOND_MS);
/** Every size is tried up to this one, and above it they grow in steps. */
const LAST_EXACT_SIZE = 24;
const SIZE_STEP = 1.15;
/** The most standbys that the warm pool's event takes. */
const LARGEST_SIZE = 1000;
/** The schedules for one wait are thinned to about this many. */
const LEVELS = 60;

export interface Estimate extends Waits {
  schedule: Schedule;
  /** For the whole of the model's part. */
  dollars: number;
}

export interface Proposals {
  /** Cheapest first. Each has a higher `onTimeAtLeast` than the one before. */
  candidates: Estimate[];
  /** Cheapest first, from no pool. Each has a shorter wait than the one before. */
  curve: Estimate[];
}

export interface Choice {
  schedule: Schedule;
  dollars: number;
  late: number;
}

/** Keeps, cheapest first, those that score higher than every cheaper one. */
function worthTheirCost<T extends { dollars: number }>(all: T[], scoreOf: (one: T) => number): T[] {
  const kept: T[] = [];
  for (const one of all.toSorted((a, b) => a.dollars - b.dollars || scoreOf(b) - scoreOf(a))) {
    if (kept.length === 0 || scoreOf(one) > scoreOf(kept.at(-1)!)) kept.push(one);
  }
  return kept;
}

/** Takes one choice from each period, in the cheapest way for each number of late jobs up to `mostLate`. */
export function combine(choicesByPeriod: Choice[][], mostLate: number): Choice[] {
  const lateStep = Math.max(1, mostLate / LEVELS);
  let combined: Choice[] = [{ schedule: [], dollars: 0, late: 0 }];
  for (const choices of choicesByPeriod) {
    const good = worthTheirCost(choices, ({ late }) => -late);
    const cheapestByLevel = new Map<number, Choice>();
    for (const before of combined) {
      for (const choice of good) {
        const [late, dollars] = [before.late + choice.late, before.dollars + choice.dollars];
        const level = Math.ceil(late / lateStep);
        if (late > mostLate || dollars >= (cheapestByLevel.get(level)?.dollars ?? Infinity)) continue;
        cheapestByLevel.set(level, { schedule: [...before.schedule, ...choice.schedule], dollars, late });
      }
    }
    combined = worthTheirCost([...cheapestByLevel.values()], ({ late }) => -late);
  }
  return combined;
}

function sizesToTry(largest: number, allowsStandby: boolean): Sizes[] {
  const steps = [];
  for (let size = 0; size < largest; size = size < LAST_EXACT_SIZE ? size + 1 : Math.ceil(size * SIZE_STEP)) {
    steps.push(size);
  }
  steps.push(largest);
  const standbySteps = allowsStandby ? steps : [0];
  return steps.flatMap((warm) =>
    standbySteps.filter((standby) => warm + standby <= largest).map((standby) => ({ warm, standby })),
  );
}

/**
 * A period's cost and late jobs depend almost only on its own sizes. So each pair of sizes is run once, for the whole
 * day, and the periods are then combined. Each combination is run again, which counts the changes between periods.
 */
export function propose(
  model: QueueModel,
  calendar: Calendar,
  goal: Goal,
  maximumCount: number,
  onProgress: (done: number) => void,
): Proposals {
  const estimates: Estimate[] = [];
  function estimate(schedule: Schedule): Outcome {
    const outcome = model.run(schedule);
    const dollars = outcome.dollarsByPeriod.reduce((sum, one) => sum + one);
    estimates.push({ schedule, dollars, ...judgeWaits(outcome.waitsMs, model.dayOfJob, goal) });
    return outcome;
  }

  const periods = periodCount(calendar);
  const tables = [...new Set([goal.waitMs, ...CHART_WAITS_MS])].map((waitMs) => ({
    waitMs,
    choicesByPeriod: Array.from({ length: periods }, (): Choice[] => []),
  }));
  const allSizes = sizesToTry(Math.min(model.largestBurst(), LARGEST_SIZE), goal.allowsStandby).filter(
    ({ warm }) => warm <= maximumCount,
  );
  allSizes.forEach((sizes, index) => {
    const { waitsMs, dollarsByPeriod } = estimate(allDay(calendar, sizes));
    for (const { waitMs, choicesByPeriod } of tables) {
      const choices = dollarsByPeriod.map((dollars) => ({ schedule: [sizes], dollars, late: 0 }));
      for (let job = 0; job < waitsMs.length; job++)
        if (waitsMs[job]! > waitMs) choices[model.periodOfJob[job]!]!.late++;
      choices.forEach((choice, period) => choicesByPeriod[period]!.push(choice));
    }
    onProgress(index / allSizes.length / 2);
  });

  const noPool = estimates[0]!;
  const mostLate = allowedLate(model.periodOfJob.length, goal.percentile);
  tables.forEach(({ waitMs, choicesByPeriod }, index) => {
    if (waitMs < noPool.waitMs || waitMs === goal.waitMs)
      for (const { schedule } of combine(choicesByPeriod, mostLate)) estimate(schedule);
    onProgress((1 + index / tables.length) / 2);
  });

  const curve = [...tables.map(({ waitMs }) => waitMs), noPool.waitMs].flatMap((waitMs) =>
    worthTheirCost(
      estimates.filter((one) => one.waitMs <= waitMs),
      () => 0,
    ),
  );
  return {
    candidates: worthTheirCost(estimates, ({ onTimeAtLeast }) => onTimeAtLeast),
    curve: worthTheirCost(curve, ({ waitMs }) => -Math.ceil(waitMs / SECOND_MS)),
  };
}
