// Chooses which of the model's proposals to replay, and which of those to recommend.
import type { Goal } from './goal.js';
import type { Estimate, Proposals } from './proposals.js';
import { isEmpty } from './schedule.js';
import { meetsTarget, type Waits } from './waits.js';

/** A replay of two weeks takes about half a minute, so there can be few. */
const MOST_ROUNDS = 2;
/** Once a schedule has passed, another round is run only for a chance to save this share of the cost. */
const SAVING_WORTH_A_ROUND = 0.05;
/** The second candidate of a round aims this much higher, as a share of the jobs that may be late. */
const STEP = 0.15;

type Target = Pick<Goal, 'waitMs' | 'percentile'>;

/** What a replay found. */
export interface Measured extends Waits {
  dollars: number;
}

export interface Trial<T extends Measured = Measured> {
  estimate: Estimate;
  measured: T;
}

const passes = (waits: Waits, goal: Target) => meetsTarget(waits, goal) && waits.onTimeAtLeast >= goal.percentile / 100;

/**
 * Replays up to two proposals in each round, and returns all the trials, cheapest first. `isHurried` ends the search
 * as soon as one meets the target, even if another round might find a cheaper or a safer one.
 */
export async function search<T extends Measured>(
  proposals: Proposals,
  goal: Target,
  measure: (estimates: Estimate[]) => Promise<T[]>,
  isHurried: boolean,
): Promise<Trial<T>[]> {
  const trials: Trial<T>[] = [];
  for (let round = 1; round <= MOST_ROUNDS; round++) {
    const estimates = nextRound(proposals, trials, goal, round === MOST_ROUNDS);
    if (estimates.length === 0) break;
    const results = await measure(estimates);
    trials.push(...estimates.map((estimate, index) => ({ estimate, measured: results[index]! })));
    if (isHurried && results.some((measured) => meetsTarget(measured, goal))) break;
  }
  return trials.sort((a, b) => a.measured.dollars - b.measured.dollars);
}

function nextRound({ candidates, curve }: Proposals, trials: Trial[], goal: Target, isLast: boolean): Estimate[] {
  const dollarsOf = (some: Trial[]) => some.map(({ estimate }) => estimate.dollars);
  const ceiling = Math.min(...dollarsOf(trials.filter(({ measured }) => passes(measured, goal))));
  const failed = trials.filter(({ measured }) => !passes(measured, goal));
  const floor = Math.max(...dollarsOf(failed).filter((dollars) => dollars < ceiling));
  const open = candidates.filter(({ dollars }) => dollars > floor && dollars < ceiling * (1 - SAVING_WORTH_A_ROUND));

  // The model is taken to be as far off for the others as it was for those that have been replayed.
  const errors = trials.map(({ estimate, measured }) => measured.onTimeAtLeast - estimate.onTimeAtLeast);
  const error = errors.reduce((sum, one) => sum + one / errors.length, 0);
  const share = goal.percentile / 100;
  const first = open.find(({ onTimeAtLeast }) => onTimeAtLeast + error >= share);
  const higher = (first?.onTimeAtLeast ?? Infinity) + (1 - share) * STEP;
  const second = open.find((one) => one !== first && one.onTimeAtLeast >= higher);

  // Nothing is called out of reach until the best of the proposals has failed too.
  const top = candidates.at(-1)!;
  const best = meetsTarget(top, goal) ? top : curve.at(-1)!;
  const needsBest = ceiling === Infinity && (isLast || !second) && !trials.some(({ estimate }) => estimate === best);
  // No pool is the cheapest there is, so it is worth a round of its own.
  if (first && isEmpty(first.schedule) && !isLast) return [first];
  return [...new Set([first, needsBest ? best : second])].filter((one) => one !== undefined);
}

/** The cheapest that meets the target with a margin, or else the safest that meets it at all. */
export function choose<T extends Measured>(trials: Trial<T>[], goal: Target): Trial<T> | undefined {
  const meeting = trials.filter(({ measured }) => meetsTarget(measured, goal));
  return (
    meeting.find(({ measured }) => passes(measured, goal)) ??
    meeting.toSorted((a, b) => b.measured.onTimeAtLeast - a.measured.onTimeAtLeast)[0]
  );
}
