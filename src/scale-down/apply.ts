import { withAllBroken, withReadings } from '../idle-confirmation/broken-spans.js';
import type { LedgerServices } from '../ledger/ledger.js';
import type { Records } from '../ledger/records.js';
import type { Deadline } from '../runtime/deadline.js';
import type { ScaleDownSettings } from '../settings/handlers.js';
import type { InstanceDecision } from './decision.js';
import { recordHistory, type SweepHistory } from './history.js';
import { removeLeftovers, type Leftover } from '../observe/leftovers.js';
import { keepsSpans } from './long-window.js';
import { breaksIdleSpan, startsIdleSpan, writeMarks, type Marked } from './marks.js';
import type { PlanContext } from './plan.js';
import { remove } from './remove.js';
import { removeStandbys } from './standby.js';

/** Everything that a sweep writes. */
export interface Apply {
  mark(decisions: InstanceDecision[], deadline: Deadline): Promise<Marked>;
  /** For a sweep that saw nothing, and so cannot vouch for any instance having stayed idle. */
  breakAllSpans(deadline: Deadline): Promise<unknown>;
  rememberListings(listings: Records['listings'], deadline: Deadline): Promise<unknown>;
  remove(context: PlanContext, wave: InstanceDecision[], deadline: Deadline): Promise<InstanceDecision[]>;
  removeStandbys(candidates: InstanceDecision[], deadline: Deadline): Promise<InstanceDecision[]>;
  /** Returns how many of the instances that have ended were failed boots. */
  recordHistory(history: SweepHistory, deadline: Deadline): Promise<number>;
  removeLeftovers(leftovers: Leftover[], deadline: Deadline): Promise<Leftover[]>;
}

/** For a dry run: every decision stands as it was planned. */
const SKIP_APPLY: Apply = {
  mark: async (decisions) => ({ decisions, staleIdleTags: 0 }),
  breakAllSpans: async () => {},
  rememberListings: async () => {},
  remove: async (_context, wave) => wave,
  removeStandbys: async (candidates) => candidates,
  recordHistory: async () => 0,
  removeLeftovers: async (leftovers) => leftovers,
};

export function createApply(services: LedgerServices<'instances' | 'runners'>, settings: ScaleDownSettings): Apply {
  if (settings.dryRun) return SKIP_APPLY;
  const { ledger, clock } = services;
  const endsRecorded = new Set<string>();
  return {
    async mark(decisions, deadline) {
      const now = clock.now();
      const readings = {
        starting: decisions.filter(startsIdleSpan).map(({ instance }) => instance),
        breaking: decisions.filter(breaksIdleSpan).map(({ instance }) => instance),
      };
      const hasSpans = keepsSpans(settings) && readings.starting.length + readings.breaking.length > 0;
      const [marked] = await Promise.all([
        writeMarks(services, decisions, deadline),
        hasSpans &&
          ledger.update('spans', settings.environment, (spans) => withReadings(spans, readings, now), deadline),
      ]);
      return marked;
    },
    breakAllSpans: (deadline) =>
      ledger.update('spans', settings.environment, (spans) => withAllBroken(spans, clock.now()), deadline),
    rememberListings: (listings, deadline) => ledger.update('listings', settings.environment, () => listings, deadline),
    remove: (context, wave, deadline) => remove(services, context, wave, deadline),
    removeStandbys: (candidates, deadline) => removeStandbys(services, settings.environment, candidates, deadline),
    recordHistory: (history, deadline) => recordHistory(services, settings, history, endsRecorded, deadline),
    removeLeftovers: (leftovers, deadline) => removeLeftovers(services, leftovers, deadline),
  };
}
