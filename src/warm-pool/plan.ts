import { phaseOf } from '../fleet/phase.js';
import type { ObservedInstance } from '../fleet/reading.js';
import type { LaunchFailure } from '../launch/result.js';
import type { WarmPoolSettings } from '../settings/handlers.js';

/** What a run decides about one place in the warm pool. */
export interface SlotDecision {
  reason: 'ready' | 'booting' | 'pool-short' | 'at-maximum' | LaunchFailure['reason'];
  instanceId?: string;
  error?: string;
}

/** One decision for each of `size` places. `fleet` is the owner's live instances, whoever launched them. */
export function plan(fleet: ObservedInstance[], size: number, settings: WarmPoolSettings, now: number): SlotDecision[] {
  const filled = fleet
    .flatMap((observed): SlotDecision[] => {
      const instanceId = observed.instance.id;
      const phase = phaseOf(observed, settings.bootTimeMs, now);
      if (phase === 'booting') return [{ reason: 'booting', instanceId }];
      const isReady = phase === 'idle' || (phase === 'working' && settings.includeBusyRunners);
      return isReady ? [{ reason: 'ready', instanceId }] : [];
    })
    .slice(0, size);
  const freeSlots = settings.maximumCount - fleet.length;
  const empty = Array.from({ length: size - filled.length }, (_, index): SlotDecision => ({
    reason: index < freeSlots ? 'pool-short' : 'at-maximum',
  }));
  return [...filled, ...empty];
}
