// Keeps the warm runners: it launches those that are missing, and renews or ends the leases.
import { allowanceOf, underWay } from '../demand/breaker.js';
import { classKey } from '../demand/class.js';
import { countDemand } from '../demand/demand.js';
import { countForWarmPool } from '../demand/scale-set.js';
import { isLive } from '../fleet/instance.js';
import { isLeased } from '../fleet/lease.js';
import { scaleSetOf } from '../fleet/pools.js';
import type { LaunchBasis, Launcher, LaunchServices } from '../launch/launcher.js';
import { labelSetOfKind, LAUNCH_FAILURES } from '../launch/result.js';
import { findOrCreate } from '../launch/scale-set.js';
import { freeSlots } from '../observe/pool.js';
import { listRunners, type OwnersRunners } from '../observe/runners.js';
import { addLastJobs } from '../observe/sources.js';
import type { Report } from '../report/decision.js';
import { UNCUSTOMISED } from '../routing/customisation.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed } from '../runtime/failure.js';
import { WARM_POOL_TIME } from '../runtime/time-budgets.js';
import type { WarmPoolSettings } from '../settings/handlers.js';
import { writeLeases } from './leases.js';
import { describeRelease, PAUSED, SLOT_YIELDED, type OwnedPlace } from './report.js';
import { planPlaces, withLimits, type PlaceDecision } from './runner-plan.js';

export async function keepRunners(
  services: LaunchServices,
  settings: WarmPoolSettings,
  launcher: Launcher,
  wantedSize: number,
  deadline: Deadline,
): Promise<Report<OwnedPlace>> {
  const { dryRun, maximumCount } = settings;
  const setPool = settings.pools?.find((pool) => pool.scaleSet && pool.environment === settings.environment);
  const spec = setPool && scaleSetOf(setPool, settings);
  const owner = spec?.owner ?? settings.owner;
  const readBy = WARM_POOL_TIME.observe(deadline);
  const [observed, runners, found] = await Promise.all([
    spec ? launcher.observer.observeFleet(owner, readBy) : launcher.observer.observe([owner], [], readBy),
    // With no place to fill, it does not matter what the runners are doing.
    wantedSize > 0 ? listRunners(services.runners, owner, readBy) : undefined,
    spec && wantedSize > 0 ? attempt(findOrCreate(services, spec, readBy, { dryRun })) : undefined,
  ]);
  if (failed(found)) return { decisions: [], failure: `could not find the scale set: ${found.message}` };
  const unread = observed.failure ?? runners?.failure;
  if (unread) return { decisions: [], failure: `could not count the pool: ${unread.message}` };
  const { view, pool } = observed;
  if (runners) for (const one of view.fleet.values()) one.reading = runners.readingFor(one.instance);
  await addLastJobs(services, view, readBy);

  const now = services.clock.now();
  const kind = { owner, customisation: UNCUSTOMISED, scaleSet: found?.set };
  const key = classKey(owner, labelSetOfKind(kind));
  const warmPool = { classKey: key, size: pool.pause ? 0 : wantedSize };
  const demand = found
    ? countForWarmPool(view, found.set.count ?? 0, warmPool, now)
    : countDemand(view, now, { warmPool });
  const { places, yieldsSlot } = planPlaces(demand, view, settings, now);
  const basis: LaunchBasis = { observed, breakers: new Map() };
  if (places.some(({ reason }) => reason === 'pool-short')) await readBoots(launcher, key, basis, runners!, readBy);
  const allowance = allowanceOf(basis.breakers.get(key), underWay(demand.supply, key), now);
  const planned = withLimits(places, freeSlots(observed, owner, maximumCount), allowance);

  const placed = new Set(planned.map(({ instanceId }) => instanceId));
  const live = [...view.fleet.values()].map(({ instance }) => instance).filter(isLive);
  const kept = live.filter(({ id }) => placed.has(id));
  const released = live.filter((instance) => !placed.has(instance.id) && isLeased(instance, now));
  const order = { ...kind, isTrial: allowance !== undefined };
  const isShort = ({ reason }: PlaceDecision) => reason === 'pool-short';

  async function fill(): Promise<PlaceDecision[]> {
    const orders = planned.filter(isShort).map(() => ({ ...order }));
    const results = [...(await launcher.launch(orders, basis, deadline)).values()];
    const launches = results.map((result): PlaceDecision => ({ reason: 'pool-short', ...result }));
    return [...planned.filter((place) => !isShort(place)), ...launches];
  }
  const [decisions, leaseFailure] = dryRun
    ? [planned]
    : await Promise.all([fill(), writeLeases(services, { kept, released }, WARM_POOL_TIME.leases(deadline))]);

  return {
    decisions: decisions.map((decision) => ({ owner: owner.name, ...decision })),
    sideDecisions: [
      ...(pool.pause ? [PAUSED] : []),
      ...(yieldsSlot ? [SLOT_YIELDED] : []),
      ...released.map(({ id }) => describeRelease(id, !dryRun)),
      ...launcher.takeDecisions(),
    ],
    failure: failureOf(decisions) ?? (leaseFailure && `could not write the leases: ${leaseFailure.message}`),
  };
}

/** A place is empty because a job has taken its runner, or because a boot has failed. The breaker must hear of the latter. */
async function readBoots(
  launcher: Launcher,
  key: string,
  basis: LaunchBasis,
  runners: OwnersRunners,
  deadline: Deadline,
) {
  const [fleet, known] = await Promise.all([
    launcher.instancesOf(key, basis.observed, deadline),
    launcher.breakers.read([key], deadline),
  ]);
  const read = fleet.map(({ instance }) => ({ instance, reading: runners.readingFor(instance) }));
  basis.breakers.set(key, await launcher.breakers.addBoots(key, read, known.get(key)!, deadline));
}

const LIMITS: PlaceDecision['reason'][] = [
  'registration-limited',
  'token-writes-limited',
  'at-maximum',
  'launch-in-progress',
];

/** The run has failed if it should have launched and could launch nothing. Meeting a limit is no failure. */
function failureOf(decisions: PlaceDecision[]): string | undefined {
  if (decisions.some(({ reason }) => reason === 'pool-short')) return undefined;
  const failure = decisions.find(({ reason }) => reason in LAUNCH_FAILURES && !LIMITS.includes(reason));
  return (
    failure && `could not launch: ${failure.error ?? LAUNCH_FAILURES[failure.reason as keyof typeof LAUNCH_FAILURES]}`
  );
}
