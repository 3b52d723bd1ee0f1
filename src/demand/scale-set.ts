// A scale set as a source of demand. It gives a count of the jobs that wait, and names some of them. The count can stick
// high, which gives itself away when a runner stays idle beside it. That trips the set's breaker: the jobs that were counted
// then are doubted, and get runners only as trials. A job that has been assigned since is believed.
import type { AssignedJob } from '../fleet/scale-set.js';
import type { DoubtRecord } from '../ledger/records.js';
import { trialsAllowed } from './breaker.js';
import type { Demand } from './demand.js';
import { idleRunners } from './holds.js';
import { isOnItsWay, shortfall, type Shortfall, type Supply, type Want } from './shortfall.js';
import { PASSED_OVER_AFTER_MS, supplyOf } from './supply.js';
import type { PoolView } from './view.js';

export interface Waiting {
  count: number;
  /** Those of them that are known by name, oldest first. There are never more than `count`. */
  jobs: AssignedJob[];
  /** Jobs have been waiting without a break since then. */
  since: number;
}

/**
 * The count and the messages always differ a little, because they are a moment apart. Under half is more than that
 * explains.
 */
export const isFarShort = (count: number, jobs: AssignedJob[]): boolean => count < jobs.length / 2;

/** The named jobs that were assigned too late to have been passed over when the breaker tripped. */
const assignedSince = ({ jobs }: Waiting, failedAt: number) =>
  jobs.filter(({ assignedAt }) => assignedAt > failedAt - PASSED_OVER_AFTER_MS);

/** The set's breaker as it stands now, or undefined while it is closed. `view` must have the runners' readings. */
export function judgeCount(
  known: DoubtRecord | undefined,
  waiting: Waiting,
  view: PoolView,
  classKey: string,
  now: number,
): DoubtRecord | undefined {
  // A count that has come down to zero since was not stuck.
  const standing = known && known.failedAt >= waiting.since ? known : undefined;
  const passedOverAt = idleRunners([], view, now)
    .filter((runner) => runner.classKey === classKey)
    .map(({ from, to }) => ({ at: Math.max(from, waiting.since) + PASSED_OVER_AFTER_MS, to }))
    .flatMap(({ at, to }) => (at <= to ? at : []));
  const failedAt = Math.max(...passedOverAt);
  if (failedAt <= (standing?.failedAt ?? -Infinity)) return standing;
  const count = waiting.count - assignedSince(waiting, failedAt).length;
  return count > 0 ? { since: standing?.since ?? failedAt, failedAt, count } : standing;
}

/** The jobs that want a runner now, and the number of those that the breaker holds back. */
export function wantsOf(
  waiting: Waiting,
  doubt: DoubtRecord | undefined,
  classKey: string,
  now: number,
): { wants: Want[]; doubted: number } {
  const named = assignedSince(waiting, doubt?.failedAt ?? -Infinity);
  const suspect = Math.min(doubt?.count ?? 0, waiting.count - named.length);
  // Each doubted job that has left the count was real after all.
  const trials = doubt ? Math.min(suspect, trialsAllowed({ ...doubt, successes: doubt.count - suspect }, now)) : 0;
  const queuedAt = [
    // A trial counts as having waited from the start, so that an idle runner that has passed it over does not cover it.
    ...Array<number>(trials).fill(waiting.since),
    ...named.map(({ assignedAt }) => assignedAt),
    ...Array<number>(waiting.count - named.length - suspect).fill(now),
  ];
  const wants = queuedAt.map((at, index) => ({ key: String(index), classKey, queuedAt: at, hasDispatch: true }));
  return { wants, doubted: suspect - trials };
}

/** A set's runner is launched for no job in particular, so one that is on its way counts for any. */
export function supplyOfSet(view: PoolView, classKey: string, now: number): Supply[] {
  return supplyOf(view, new Set(), now)
    .filter((runner) => runner.classKey === classKey)
    .map((runner) => ({
      ...runner,
      launchedFor: undefined,
      coversJobsQueuedAfter: isOnItsWay(runner) ? -Infinity : runner.coversJobsQueuedAfter,
    }));
}

/** For scale-up. A warm runner takes a job like any other, and the warm pool then replaces it. */
export const shortfallOfSet = (wants: Want[], supply: Supply[]): Shortfall =>
  shortfall(
    wants,
    supply.map((runner) => ({ ...runner, isWarm: false })),
  );

/** For the warm pool, which only needs to know which runners the waiting jobs leave to it. */
export function countForWarmPool(
  view: PoolView,
  count: number,
  warmPool: { classKey: string; size: number },
  now: number,
): Demand {
  const { wants } = wantsOf({ count, jobs: [], since: now }, undefined, warmPool.classKey, now);
  const supply = supplyOfSet(view, warmPool.classKey, now);
  const { warm, emptyPlaces } = shortfall(wants, supply, warmPool);
  return { standings: new Map(), uncovered: [], supply, warm, emptyPlaces };
}
