import { TAG } from '../../fleet/tags.js';
import { MINUTE_MS } from '../../runtime/clock.js';
import { holdsSlot, lastStartOf, type Invocation, type TrueInstance } from '../world/truth.js';
import { ledgerWorked, slotKeyOf, type Simulation } from './simulation.js';

/** How long before an invocation a failure of the ledger can have left a new instance without its claim. */
const UNCLAIMED_MS = 2 * MINUTE_MS;

/** Checks, at each launch, that the pool has no more instances for that owner than its maximum. */
export function checkMaximum(simulation: Simulation, instance: TrueInstance, by: Invocation): void {
  const { world, configuration, findings } = simulation;
  const pool = configuration.pools.find(({ environment }) => environment === instance.tags[TAG.environment])!;
  if (world.ec2.running.size <= pool.maximumCount) return;
  const key = slotKeyOf(instance);
  const live = [...world.ec2.running].filter((other) => holdsSlot(other) && slotKeyOf(other) === key);
  const excess = live.length - pool.maximumCount;
  if (excess <= 0) return;

  const hasClaims = ledgerWorked(simulation, by.startedAt - UNCLAIMED_MS, world.clock.now());
  const causes = live.flatMap((other) => whyUncounted(other, by, hasClaims) ?? []);
  if (causes.length >= excess) return findings.excuse('over-maximum', causes[0]!);
  findings.violate(
    'over-maximum',
    `${by.handler} took ${key} to ${live.length} instances, of ${pool.maximumCount} allowed`,
  );
}

/** Without the ledger's claims, an invocation can count only what EC2 lists and what its own container launched. */
function whyUncounted(instance: TrueInstance, by: Invocation, hasClaims: boolean) {
  const { launchedBy } = instance;
  const visibleAt = instance.standby?.shownClaimedAt ?? instance.visibleAt;
  if (hasClaims || !launchedBy || launchedBy === by || visibleAt < by.startedAt) return undefined;
  return lastStartOf(instance) < by.startedAt ? 'ec2-lag-without-ledger' : 'side-by-side-without-ledger';
}
