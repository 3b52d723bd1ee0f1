import { isDeepStrictEqual } from 'node:util';
import { hasEnded, PRESENT_STATES, type Instance } from '../fleet/instance.js';
import { ownerKey, type Owner } from '../fleet/owner.js';
import { isOnlyRunnerOf } from '../fleet/runner.js';
import type { LedgerServices } from '../ledger/ledger.js';
import { UNREAD, type ObservedInstance } from '../fleet/reading.js';
import { inEnvironment } from '../fleet/tags.js';
import type { LastListing, Records, SpansRecord } from '../ledger/records.js';
import { lookUpRunner } from '../observe/runner-lookup.js';
import { listRunners } from '../observe/runners.js';
import { holdsSlot } from '../observe/slots.js';
import { MINUTE_MS } from '../runtime/clock.js';
import { groupBy, idsOf, mapConcurrently, rotate } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed } from '../runtime/failure.js';
import { SCALE_DOWN_TIME } from '../runtime/time-budgets.js';
import type { ScaleDownSettings } from '../settings/handlers.js';
import { isListingDue, mostLookUps, reasonToSkip, toRemember } from './between-listings.js';
import { keepsSpans } from './long-window.js';
import { nameGuesser } from './runner-names.js';

export interface Snapshot {
  /** The instances to decide about: those that are running, the standbys, and those that someone has stopped. */
  present: ObservedInstance[];
  /** Terminated instances that EC2 still shows, for the registrations that they left. */
  ended: ObservedInstance[];
  spans: SpansRecord | undefined;
  /** What the next sweep is to know of the long listings. Absent if that has not changed. */
  listings?: Records['listings'];
  /** Job events have placed a job on one of the instances. */
  hasJobEvents: boolean;
}

/** Look-ups of unlisted runners get this share of a minute's requests. The rest is for reading them again before a removal. */
const LOOK_UP_SHARE = 1 / 3;
/** An ephemeral instance ends itself this soon after its job, so looking for its runner would waste two requests. */
const SHUTDOWN_MS = MINUTE_MS;

type ObserveServices = LedgerServices<'instances' | 'runners'>;

/** Throws only if the present instances cannot be listed. */
export async function observe(
  services: ObserveServices,
  settings: ScaleDownSettings,
  deadline: Deadline,
): Promise<Snapshot> {
  const [instances, spans, lastListings = {}] = await Promise.all([
    listInstances(services, settings, deadline),
    keepsSpans(settings) ? services.ledger.read('spans', settings.environment, deadline) : undefined,
    // A dry run is there to show every reading.
    settings.dryRun ? undefined : services.ledger.read('listings', settings.environment, deadline),
  ]);
  const fleet = instances.map((instance) => ({ instance, reading: UNREAD }));

  const byOwner = [...groupBy(fleet, ({ instance: { owner } }) => owner && ownerKey(owner)).values()];
  const hasPresent = ([first]: [ObservedInstance, ...ObservedInstance[]]) => Number(!hasEnded(first.instance));
  const ownersInTurn = rotate(byOwner, services.random).sort((a, b) => hasPresent(b) - hasPresent(a));
  const lookUps = { left: Math.ceil(settings.pointsPerMinute * LOOK_UP_SHARE) };
  const listings: Records['listings'] = {};
  const unlistedOwners = new Set<string>();
  await mapConcurrently(ownersInTurn, async (ofOwner) => {
    const { owner } = ofOwner[0].instance;
    if (!owner) return;
    const key = ownerKey(owner);
    const last = Object.hasOwn(lastListings, key) ? lastListings[key] : undefined;
    if (last && (await readWithoutListing(services, settings, last, ofOwner, deadline))) unlistedOwners.add(key);
    const latest = unlistedOwners.has(key)
      ? last
      : await readOwner(services, settings, owner, ofOwner, lookUps, deadline);
    if (latest) listings[key] = latest;
  });
  const wasListed = ({ owner }: Instance) => !owner || !unlistedOwners.has(ownerKey(owner));
  return {
    present: fleet.filter(({ instance }) => !hasEnded(instance)),
    ended: fleet.filter(({ instance }) => hasEnded(instance) && wasListed(instance)),
    spans,
    listings: isDeepStrictEqual(listings, lastListings) ? undefined : listings,
    hasJobEvents: instances.some(({ startedJobs }) => startedJobs.length > 0),
  };
}

/** The present ones come first. One that ends between the two listings counts as present, which is the careful choice. */
async function listInstances(
  { instances }: ObserveServices,
  { environment }: ScaleDownSettings,
  deadline: Deadline,
): Promise<Instance[]> {
  const tags = inEnvironment(environment);
  const [present, ended] = await Promise.all([
    instances.describe({ tags, states: PRESENT_STATES }, deadline),
    attempt(instances.describe({ tags, states: ['terminated'] }, SCALE_DOWN_TIME.endedInstances(deadline))),
  ]);
  const presentIds = new Set(idsOf(present));
  return [...present, ...(failed(ended) ? [] : ended.filter(({ id }) => !presentIds.has(id)))];
}

/** Looks up the few instances that may be leaving, and skips the rest. Returns false if a listing is needed after all. */
async function readWithoutListing(
  { runners, clock }: ObserveServices,
  settings: ScaleDownSettings,
  last: LastListing,
  fleet: ObservedInstance[],
  deadline: Deadline,
): Promise<boolean> {
  const now = clock.now();
  if (isListingDue(last, now)) return false;
  const live = fleet.filter(({ instance }) => holdsSlot(instance));
  for (const one of live) one.reading = { ...UNREAD, skipped: reasonToSkip(one.instance, last, settings, now) };
  const open = live.filter(({ reading }) => !reading.skipped);
  if (open.length > mostLookUps(last)) return false;

  const guessNames = nameGuesser([], settings.runnerNamePrefix);
  await mapConcurrently(open, async (one) => {
    const reading = { ...UNREAD, otherNames: guessNames(one.instance) };
    one.reading = await lookUpRunner(runners, { instance: one.instance, reading }, deadline);
  });
  // A runner with an unexpected name shows only in a listing, so no instance becomes an orphan without one.
  return !open.some(
    ({ instance, reading }) =>
      reading.state === 'absent' && instance.orphan?.since === undefined && !instance.bypassRemoval,
  );
}

/**
 * Fills in the readings of one owner's instances: from a listing, and then directly for those that it lacks.
 * Returns what to remember of the listing.
 */
async function readOwner(
  { runners, ledger, clock }: ObserveServices,
  settings: ScaleDownSettings,
  owner: Owner,
  fleet: ObservedInstance[],
  lookUps: { left: number },
  deadline: Deadline,
): Promise<LastListing | undefined> {
  const at = clock.now();
  const listing = await listRunners(runners, owner, deadline);
  for (const observed of fleet) observed.reading = listing.readingFor(observed.instance);
  const guessNames = nameGuesser(fleet, settings.runnerNamePrefix);
  for (const { instance, reading } of fleet) {
    if (hasEnded(instance) || reading.runners.some(({ name }) => isOnlyRunnerOf(name, instance.id))) continue;
    reading.otherNames = guessNames(instance);
  }

  const bootedBy = clock.now() - settings.bootTimeMs;
  const suspects = fleet.filter(
    ({ instance, reading }) =>
      reading.state === 'unlisted' && holdsSlot(instance) && instance.launchedAt <= bootedBy && !instance.bypassRemoval,
  );
  // Flagged orphans go first: they leave the fleet, so the rest get their turn in a later sweep.
  suspects.sort((a, b) => Number(!!b.instance.orphan) - Number(!!a.instance.orphan));
  const lastJobId = ({ instance }: ObservedInstance) => instance.startedJobs[0]?.id;
  const jobs = await ledger.readJobs(
    suspects.flatMap((suspect) => lastJobId(suspect) ?? []),
    deadline,
  );
  await mapConcurrently(suspects, async (suspect) => {
    const completedAt = jobs.get(lastJobId(suspect) ?? NaN)?.completedAt ?? -Infinity;
    if (Math.abs(clock.now() - completedAt) < SHUTDOWN_MS) suspect.reading.jobJustEnded = true;
    else suspect.reading = lookUps.left-- > 0 ? await lookUpRunner(runners, suspect, deadline) : UNREAD;
  });
  return toRemember(fleet, { at, pages: listing.pages }, settings);
}
