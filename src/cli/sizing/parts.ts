// Cuts a history in two: the sizes are fitted on the earlier part, and tried on the later one.
import { DAY_MS } from '../../runtime/clock.js';
import type { PastJob } from '../../simulator/index.js';
import { UsageError } from '../exit.js';
import { counted, formatDuration } from '../format.js';

const EARLIER_SHARE = 2 / 3;
const FEWEST_JOBS = 20;
const SAVE_MORE = 'Save a longer period, such as with "runnerctl history --since 3w".';

export interface Part {
  from: number;

  to: number;
  /** Oldest first. */
  jobs: PastJob[];
}

export interface Parts {
  earlier: Part;
  later: Part;
}

export const daysOf = ({ from, to }: Part): number => (to - from) / DAY_MS;

/** Counted from 0, at the start of the part. */
export const dayOf = (at: number, { from }: Part): number => Math.floor((at - from) / DAY_MS);

/** The earlier part is the first two thirds of the span, and at least a day. */
export function splitHistory(history: PastJob[]): Parts {
  const jobs = history.toSorted((a, b) => a.createdAt - b.createdAt);
  const [from, to] = [jobs[0]!.createdAt, jobs.at(-1)!.createdAt];
  if (to - from <= DAY_MS) {
    throw new UsageError(
      `the jobs were queued within ${formatDuration(to - from)}, and sizes by time of day need more than a day`,
      SAVE_MORE,
    );
  }
  const cutAt = from + Math.max(DAY_MS, (to - from) * EARLIER_SHARE);
  const earlier = { from, to: cutAt, jobs: jobs.filter(({ createdAt }) => createdAt < cutAt) };
  const later = { from: cutAt, to, jobs: jobs.slice(earlier.jobs.length) };

  const [toFit, toTry] = [earlier, later].map(
    (part) => part.jobs.filter(({ cancelledAfterMs }) => cancelledAfterMs === undefined).length,
  ) as [number, number];
  if (Math.min(toFit, toTry) >= FEWEST_JOBS) return { earlier, later };
  throw new UsageError(
    `there are too few jobs: ${counted(toFit, 'job')} ran in the earlier part and ${toTry} in the later, and each needs ${FEWEST_JOBS}`,
    SAVE_MORE,
  );
}
