// Whether a set of waits meets the target.
import type { Goal } from './goal.js';

/**
 * A one-sided prediction bound of 95%, for a period half as long as the one that is judged. That period varies too, by
 * twice the variance, so the 1.645 of a confidence bound grows by the root of three.
 */
const STANDARD_ERRORS = 2.85;

export interface Waits {
  /** At the goal's percentile, by the nearest rank. */
  waitMs: number;
  /** The share of the jobs that started within the goal's wait, from 0 to 1. */
  onTime: number;
  /** `onTime`, less a margin for how much it varies from day to day. If all days are alike, there is no margin. */
  onTimeAtLeast: number;
}

/** How many of so many jobs may wait longer than the target. */
export const allowedLate = (jobs: number, percentile: number): number =>
  Math.floor((jobs * Math.round((100 - percentile) * 100)) / 10_000);

export const meetsTarget = ({ waitMs }: Waits, goal: Pick<Goal, 'waitMs'>): boolean => waitMs <= goal.waitMs;

/** `days` holds the day of each wait. A wait of NaN stands for a job that never started, and is left out. */
export function judgeWaits(
  waitsMs: ArrayLike<number>,
  days: number[],
  goal: Pick<Goal, 'waitMs' | 'percentile'>,
): Waits {
  const started = new Float64Array(waitsMs.length);
  const byDay: { jobs: number; late: number }[] = [];
  let [jobs, late] = [0, 0];
  for (let index = 0; index < waitsMs.length; index++) {
    const waitMs = waitsMs[index]!;
    if (Number.isNaN(waitMs)) continue;
    const day = (byDay[days[index]!] ??= { jobs: 0, late: 0 });
    const isLate = Number(waitMs > goal.waitMs);
    started[jobs++] = waitMs;
    late += isLate;
    day.jobs += 1;
    day.late += isLate;
  }
  if (jobs === 0) return { waitMs: Infinity, onTime: 0, onTimeAtLeast: 0 };

  // Jobs come in bursts, which are late together, so the days are the independent samples and the jobs are not.
  const squares = byDay.reduce((sum, day) => sum + (day.late - (day.jobs * late) / jobs) ** 2, 0);
  const onTime = (jobs - late) / jobs;
  return {
    waitMs: started.subarray(0, jobs).sort()[jobs - 1 - allowedLate(jobs, goal.percentile)]!,
    onTime,
    onTimeAtLeast: onTime - (STANDARD_ERRORS * Math.sqrt(squares)) / jobs,
  };
}
