import { isLeased } from '../fleet/lease.js';
import { phaseOf } from '../fleet/phase.js';
import type { ObservedInstance } from '../fleet/reading.js';
import type { LaunchFailure } from '../launch/result.js';
import type { WarmPoolSettings } from '../settings/handlers.js';

/** What a run decides about one place in the warm pool. */
export interface PlaceDecision {
  reason: 'ready' | 'booting' | 'pool-short' | LaunchFailure['reason'];
  instanceId?: string;
  error?: string;
}

export interface RunnerSnapshot {
  /** The owner's live instances, whoever launched them. */
  fleet: ObservedInstance[];
  /** How many more have just been launched, and are not in EC2's listing yet. */
  unlisted: number;
}

/** One decision for each of `size` places. */
export function planRunners(
  { fleet, unlisted }: RunnerSnapshot,
  size: number,
  settings: WarmPoolSettings,
  now: number,
): PlaceDecision[] {
  // Those that have a place keep it, so that a passing surplus does not move the leases about.
  const hasPlace = ({ instance }: ObservedInstance) => Number(isLeased(instance, now));
  const filled = fleet
    .toSorted((a, b) => hasPlace(b) - hasPlace(a))
    .flatMap((observed): PlaceDecision[] => {
      const instanceId = observed.instance.id;
      const phase = phaseOf(observed, settings.bootTimeMs, now);
      if (phase === 'booting') return [{ reason: 'booting', instanceId }];
      const isReady = phase === 'idle' || (phase === 'working' && settings.includeBusyRunners);
      return isReady ? [{ reason: 'ready', instanceId }] : [];
    })
    .concat(Array.from({ length: unlisted }, () => ({ reason: 'booting' })))
    .slice(0, size);
  const freeSlots = settings.maximumCount - fleet.length - unlisted;
  const empty = Array.from({ length: size - filled.length }, (_, index): PlaceDecision => ({
    reason: index < freeSlots ? 'pool-short' : 'at-maximum',
  }));
  return [...filled, ...empty];
}
