import type { Services } from '../fleet/ports.js';
import type { BrokenSpans } from '../idle-confirmation/broken-spans.js';
import type { Deadline } from '../runtime/deadline.js';
import type { InstanceDecision } from './decision.js';
import { removeLeftovers, type Leftover } from './leftovers.js';
import { breaksIdleSpan, writeMarks, type Marked } from './marks.js';
import type { PlanContext } from './plan.js';
import type { RemoveWave } from './removal-queue.js';
import { remove } from './remove.js';

/** Everything that a sweep writes. */
export interface Apply {
  mark(decisions: InstanceDecision[], deadline: Deadline): Promise<Marked>;
  remove: RemoveWave;
  removeLeftovers(leftovers: Leftover[], deadline: Deadline): Promise<Leftover[]>;
}

/** For a dry run: every decision stands as it was planned. */
export const SKIP_APPLY: Apply = {
  mark: async (decisions) => ({ decisions, staleIdleTags: 0 }),
  remove: async (wave) => wave,
  removeLeftovers: async (leftovers) => leftovers,
};

export function createApply(
  services: Services<'instances' | 'runners'>,
  spans: BrokenSpans,
  contextNow: () => PlanContext,
): Apply {
  return {
    mark(decisions, deadline) {
      for (const { instance } of decisions.filter(breaksIdleSpan)) spans.break(instance.id, services.clock.now());
      return writeMarks(services, decisions, deadline);
    },
    remove: (wave, deadline) => remove(services, contextNow(), wave, deadline),
    removeLeftovers: (leftovers, deadline) => removeLeftovers(services, leftovers, deadline),
  };
}
