import type { Allowance } from '../demand/breaker.js';
import type { Demand } from '../demand/demand.js';
import type { PoolView } from '../demand/view.js';
import { phaseOf } from '../fleet/phase.js';
import type { LaunchFailure } from '../launch/result.js';
import { dispatchStateOf } from '../ledger/job-record.js';
import type { WarmPoolSettings } from '../settings/handlers.js';

/** What a run decides about one place in the warm pool. */
export interface PlaceDecision {
  reason: 'ready' | 'booting' | 'pool-short' | LaunchFailure['reason'];
  instanceId?: string;
  error?: string;
}

/** One decision for each place. */
export function planPlaces(
  { warm, emptyPlaces, uncovered }: Demand,
  view: PoolView,
  { includeBusyRunners, maximumCount }: Pick<WarmPoolSettings, 'includeBusyRunners' | 'maximumCount'>,
  now: number,
): { places: PlaceDecision[]; yieldsSlot: boolean } {
  const free = warm.map(({ state, instanceId }): PlaceDecision => ({
    reason: state === 'idle' ? 'ready' : 'booting',
    instanceId,
  }));
  const busy = [...(includeBusyRunners ? view.fleet.values() : [])]
    .filter((observed) => phaseOf(observed, view.bootTimeMs, now) === 'working')
    .map(({ instance }): PlaceDecision => ({ reason: 'ready', instanceId: instance.id }));
  const empty = Array.from({ length: emptyPlaces }, (): PlaceDecision => ({ reason: 'pool-short' }));

  // A job that no warm runner takes would wait for ever if the warm pool held every slot.
  const size = warm.length + emptyPlaces;
  const isParked = uncovered.some((job) => job.lastDecision?.waiting && dispatchStateOf(job, now) === 'on-queue');
  const yieldsSlot = size > 0 && size >= maximumCount && isParked;
  return {
    places: [...free, ...busy, ...empty].slice(0, yieldsSlot ? Math.max(0, maximumCount - 1) : size),
    yieldsSlot,
  };
}

/** Leaves as `pool-short` only the empty places that may be filled now. */
export function withLimits(
  places: PlaceDecision[],
  freeSlots: number,
  allowance: Allowance | undefined,
): PlaceDecision[] {
  let launches = 0;
  return places.map((place) => {
    if (place.reason !== 'pool-short') return place;
    if (launches >= freeSlots) return { reason: 'at-maximum' };
    if (allowance && launches >= allowance.count)
      return { reason: allowance.reason as LaunchFailure['reason'], error: allowance.error };
    launches += 1;
    return place;
  });
}
