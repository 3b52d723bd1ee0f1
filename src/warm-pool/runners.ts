// Keeps the warm runners: it launches those that are missing, and renews or ends the leases.
import { isLeased, leaseEnd, needsRenewal } from '../fleet/lease.js';
import { isSameOwner, serves } from '../fleet/owner.js';
import { UNREAD } from '../fleet/reading.js';
import type { Launcher, LaunchServices } from '../launch/launcher.js';
import { LAUNCH_FAILURES } from '../launch/result.js';
import { slotsTaken, type Slots } from '../launch/slots.js';
import { DISPATCH_SILENCE_MS } from '../ledger/job-record.js';
import type { PoolRecord } from '../ledger/records.js';
import { listRunners } from '../observe/runners.js';
import type { Report } from '../report/decision.js';
import { UNCUSTOMISED } from '../routing/customisation.js';
import { dynamicLabelsOf } from '../routing/labels.js';
import type { Deadline } from '../runtime/deadline.js';
import { randomId } from '../runtime/random-id.js';
import { WARM_POOL_TIME } from '../runtime/time-budgets.js';
import type { WarmPoolSettings } from '../settings/handlers.js';
import { writeLeases } from './leases.js';
import { describeRelease, PAUSED, SLOT_YIELDED, type OwnedPlace } from './report.js';
import { planRunners, type PlaceDecision } from './runner-plan.js';

export async function keepRunners(
  services: LaunchServices,
  settings: WarmPoolSettings,
  launcher: Launcher,
  wantedSize: number,
  deadline: Deadline,
): Promise<Report<OwnedPlace>> {
  const { owner, dryRun } = settings;
  const readBy = WARM_POOL_TIME.observe(deadline);
  const [slots, runners] = await Promise.all([
    launcher.readSlots(undefined, readBy),
    // With no place to fill, it does not matter what the runners are doing.
    wantedSize > 0 ? listRunners(services.runners, owner, readBy) : undefined,
  ]);
  const unread = slots.failure ?? runners?.failure;
  if (unread) return { decisions: [], failure: `could not count the pool: ${unread.message}` };

  const yieldsSlot =
    wantedSize >= settings.maximumCount && (await hasParkedJobWithDynamicLabels(services, settings, readBy));
  const now = services.clock.now();
  const size = slots.pool.pause ? 0 : yieldsSlot ? Math.max(0, settings.maximumCount - 1) : wantedSize;
  const ofOwner = slots.instances.filter((instance) => isSameOwner(instance.owner, owner));
  const fleet = ofOwner.map((instance) => ({ instance, reading: runners?.readingFor(instance) ?? UNREAD }));
  const planned = planRunners({ fleet, unlisted: slotsTaken(slots, owner, now) - fleet.length }, size, settings, now);
  const placed = new Set(planned.map(({ instanceId }) => instanceId));
  const kept = ofOwner.filter(({ id }) => placed.has(id));
  const released = ofOwner.filter((instance) => !placed.has(instance.id) && isLeased(instance, now));

  const [decisions, leaseFailure] = dryRun
    ? [planned]
    : await Promise.all([
        fill(services, settings, launcher, { planned, slots }, deadline),
        writeLeases(services, { kept, released }, WARM_POOL_TIME.leases(deadline)),
        recordWarmUntil(services, settings, slots.pool, size > 0, WARM_POOL_TIME.leases(deadline)),
      ]);
  return {
    decisions: decisions.map((decision) => ({ owner: owner.name, ...decision })),
    sideDecisions: [
      ...(slots.pool.pause ? [PAUSED] : []),
      ...(yieldsSlot ? [SLOT_YIELDED] : []),
      ...released.map(({ id }) => describeRelease(id, !dryRun)),
      ...launcher.takeDecisions(),
    ],
    failure: failureOf(decisions) ?? (leaseFailure && `could not write the leases: ${leaseFailure.message}`),
  };
}

/** No warm runner can take such a job, so it would wait for ever if the warm pool held every slot. */
async function hasParkedJobWithDynamicLabels(
  { ledger, clock }: LaunchServices,
  { environment, owner }: WarmPoolSettings,
  deadline: Deadline,
): Promise<boolean> {
  for await (const job of ledger.listWaitingJobs(deadline)) {
    const isParked = job.lastDecision?.waiting && clock.now() - job.lastDecision.at < DISPATCH_SILENCE_MS;
    const isOurs = job.environment === environment && serves(owner, job.repository);
    if (isParked && isOurs && dynamicLabelsOf(job.labels ?? []).length > 0) return true;
  }
  return false;
}

async function fill(
  services: LaunchServices,
  { owner }: WarmPoolSettings,
  launcher: Launcher,
  { planned, slots }: { planned: PlaceDecision[]; slots: Slots },
  deadline: Deadline,
): Promise<PlaceDecision[]> {
  const isShort = ({ reason }: PlaceDecision) => reason === 'pool-short';
  const orders = planned
    .filter(isShort)
    .map(() => ({ key: `warm:${randomId(services)}`, owner, customisation: UNCUSTOMISED }));
  const results = [...(await launcher.launch(orders, slots, deadline)).values()];
  const launches = results.map((result): PlaceDecision => ({ reason: 'pool-short', ...result }));
  return [...planned.filter((place) => !isShort(place)), ...launches];
}

/** In a pool with no maximum, scale-up does not list the instances, and so learns of the leases only from the ledger. */
async function recordWarmUntil(
  { ledger, clock }: LaunchServices,
  { environment }: WarmPoolSettings,
  known: PoolRecord,
  isWarm: boolean,
  deadline: Deadline,
): Promise<void> {
  const now = clock.now();
  const isNews = isWarm ? needsRenewal(known.warmUntil, now) : known.warmUntil !== undefined;
  const warmUntil = isWarm ? leaseEnd(now) : undefined;
  if (isNews) await ledger.update('pool', environment, (pool) => ({ ...pool, warmUntil }), deadline);
}

const LIMITS: PlaceDecision['reason'][] = ['registration-limited', 'token-writes-limited', 'at-maximum'];

/** The run has failed if it should have launched and could launch nothing. Meeting a limit is no failure. */
function failureOf(decisions: PlaceDecision[]): string | undefined {
  if (decisions.some(({ reason }) => reason === 'pool-short')) return undefined;
  const failure = decisions.find(({ reason }) => reason in LAUNCH_FAILURES && !LIMITS.includes(reason));
  return (
    failure && `could not launch: ${failure.error ?? LAUNCH_FAILURES[failure.reason as keyof typeof LAUNCH_FAILURES]}`
  );
}
