// A pool loses its bake function when it stops baking, or is removed. This removes what its bakes have left.
import type { BakeInstance, Image } from '../fleet/image.js';
import { bakedBy } from '../fleet/tags.js';
import type { LedgerServices } from '../ledger/ledger.js';
import type { Report } from '../report/decision.js';
import { HOUR_MS } from '../runtime/clock.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed } from '../runtime/failure.js';
import { BAKE_TIME } from '../runtime/time-budgets.js';
import type { RemovedPoolsSettings } from '../settings/handlers.js';
import { describeBake } from './decision.js';
import { failureAmong, findLeftovers, listParts, removeLeftovers } from './parts.js';

/** No bake takes this long. So its instance ends even while its own function is broken or disabled. */
const LONGEST_BAKE_MS = 6 * HOUR_MS;

export async function removeAbandonedBakes(
  services: LedgerServices<'instances' | 'images'>,
  settings: RemovedPoolsSettings,
  deadline: Deadline,
): Promise<Report<never>> {
  // A bake is recorded before it creates anything, so a deployment that has never baked need not ask EC2.
  const { done: hasNeverBaked } = await services.ledger.list('images', BAKE_TIME.observe(deadline)).next();
  if (hasNeverBaked) return { decisions: [] };
  const baking = settings.bakingEnvironments;
  const parts = await attempt(listParts(services, bakedBy(settings.environment), BAKE_TIME.observe(deadline)));
  if (failed(parts)) return { decisions: [], failure: `could not look for abandoned bakes: ${parts.message}` };
  const now = services.clock.now();
  const isNeeded = (part: BakeInstance | Image) =>
    baking.includes(part.bake.environment) && !('launchedAt' in part && now - part.launchedAt >= LONGEST_BAKE_MS);
  const { snapshots, ...others } = findLeftovers(parts, isNeeded, now);
  const leftovers = { ...others, snapshots: snapshots.filter(({ bake }) => !baking.includes(bake.environment)) };
  const removals = await removeLeftovers(services, settings, leftovers, deadline);
  return {
    decisions: [],
    sideDecisions: removals.map((decision) => describeBake(decision, !settings.dryRun)),
    failure: failureAmong(removals),
  };
}
