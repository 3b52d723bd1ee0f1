// How many runners are missing. GitHub gives any job to any runner that fits, so no runner belongs to a job, and only the
// totals of a class matter:
//
//     shortfall = jobs that wait + the warm pool's size - runners that are claimed, booting or idle
//
// Jobs and runners are paired off here only so that each decision can name what it rests on.
import { groupBy } from '../runtime/collections.js';

/** A job that wants a runner. */
export interface Want {
  /** Any text that tells it from the others. */
  key: string;
  classKey: string;
  queuedAt: number;
  /** A dispatch on the queue will ask for its runner. */
  hasDispatch: boolean;
}

/** A runner that has no job. */
export interface Supply {
  classKey: string;
  /** `unconfirmed` is past its boot time or tagged idle, and nobody has asked GitHub what it is doing. */
  state: 'claimed' | 'booting' | 'idle' | 'unconfirmed';
  /** Absent while there is only a claim. */
  instanceId?: string;
  /** The key of the job that it was launched for. It counts for that job before any other. */
  launchedFor?: string;
  /** It counts for other jobs only if they were queued after this time. An idle runner would have taken an older one. */
  coversJobsQueuedAfter: number;
  /** It holds a place in the warm pool. */
  isWarm: boolean;
}

export const isOnItsWay = ({ state }: Supply): boolean => state === 'claimed' || state === 'booting';

export interface Shortfall {
  /** By the job's key. */
  covered: Map<string, Supply>;
  /** The jobs that have no runner coming, oldest first. */
  uncovered: Want[];
  /** The runners that fill the warm pool's places. */
  warm: Supply[];
  emptyPlaces: number;
}

/** The number of launches that are wanted is `uncovered.length + emptyPlaces`. */
export function shortfall(wants: Want[], supply: Supply[], warmPool?: { classKey: string; size: number }): Shortfall {
  const covered = new Map<string, Supply>();
  const keys = new Set(wants.map(({ key }) => key));
  const others: Supply[] = [];
  for (const runner of supply) {
    const { launchedFor: key } = runner;
    if (key !== undefined && keys.has(key) && !covered.has(key)) covered.set(key, runner);
    else others.push(runner);
  }

  // A warm runner that takes a job leaves its place empty. The shortfall is the same either way, so it stays in its place.
  const spare = groupBy(
    others.filter(({ isWarm }) => !isWarm),
    ({ classKey }) => classKey,
  );
  const open = wants.filter(({ key }) => !covered.has(key)).sort((a, b) => a.queuedAt - b.queuedAt);
  // Jobs with no dispatch go first, so that the shortfall is left with jobs for which somebody is about to launch.
  for (const want of open.toSorted((a, b) => Number(a.hasDispatch) - Number(b.hasDispatch))) {
    const ofClass = spare.get(want.classKey) ?? [];
    const index = ofClass.findIndex(({ coversJobsQueuedAfter }) => want.queuedAt > coversJobsQueuedAfter);
    if (index >= 0) covered.set(want.key, ofClass.splice(index, 1)[0]!);
  }

  // Those that have a place keep it, so that a passing surplus does not move the leases about.
  const warm = warmPool
    ? [
        ...others.filter(({ isWarm, classKey }) => isWarm && classKey === warmPool.classKey),
        ...(spare.get(warmPool.classKey) ?? []).filter(({ coversJobsQueuedAfter }) => coversJobsQueuedAfter < Infinity),
      ].slice(0, warmPool.size)
    : [];
  return {
    covered,
    uncovered: open.filter(({ key }) => !covered.has(key)),
    warm,
    emptyPlaces: (warmPool?.size ?? 0) - warm.length,
  };
}
