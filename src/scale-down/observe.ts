import { hasEnded, isLive, isUnclaimedStandby, LIVE_STATES, STOPPED_STATES, type Instance } from '../fleet/instance.js';
import { ownerKey, type Owner } from '../fleet/owner.js';
import type { LedgerServices } from '../ledger/ledger.js';
import { UNREAD, type ObservedInstance } from '../fleet/reading.js';
import { inEnvironment } from '../fleet/tags.js';
import type { SpansRecord } from '../ledger/records.js';
import { lookUpRunner } from '../observe/runner-lookup.js';
import { listRunners } from '../observe/runners.js';
import { MINUTE_MS } from '../runtime/clock.js';
import { groupBy, mapConcurrently, rotate } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed } from '../runtime/failure.js';
import { SCALE_DOWN_TIME } from '../runtime/time-budgets.js';
import type { ScaleDownSettings } from '../settings/handlers.js';
import { nameGuesser } from './runner-names.js';

export interface Snapshot {
  /** The instances to decide about: those that are running, the standbys, and those that someone has stopped. */
  present: ObservedInstance[];
  /** Terminated instances that EC2 still shows, for the registrations that they left. */
  ended: ObservedInstance[];
  spans: SpansRecord | undefined;
}

/** Of a minute's requests. Each suspect that is removed needs a second look-up, which must still fit. */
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
  const [instances, spans] = await Promise.all([
    listInstances(services, settings, deadline),
    settings.windowMs > 0 ? services.ledger.read('spans', settings.environment, deadline) : undefined,
  ]);
  const fleet = instances.map((instance) => ({ instance, reading: UNREAD }));

  const byOwner = [...groupBy(fleet, ({ instance: { owner } }) => owner && ownerKey(owner)).values()];
  const hasPresent = ([first]: [ObservedInstance, ...ObservedInstance[]]) => Number(!hasEnded(first.instance));
  const ownersInTurn = rotate(byOwner, services.random).sort((a, b) => hasPresent(b) - hasPresent(a));
  const lookUps = { left: Math.ceil(settings.pointsPerMinute * LOOK_UP_SHARE) };
  await mapConcurrently(ownersInTurn, async (ofOwner) => {
    const { owner } = ofOwner[0].instance;
    if (owner) await readOwner(services, settings, owner, ofOwner, lookUps, deadline);
  });
  return {
    present: fleet.filter(({ instance }) => !hasEnded(instance)),
    ended: fleet.filter(({ instance }) => hasEnded(instance)),
    spans,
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
    instances.describe({ tags, states: [...LIVE_STATES, ...STOPPED_STATES] }, deadline),
    attempt(instances.describe({ tags, states: ['terminated'] }, SCALE_DOWN_TIME.endedInstances(deadline))),
  ]);
  const presentIds = new Set(present.map(({ id }) => id));
  return [...present, ...(failed(ended) ? [] : ended.filter(({ id }) => !presentIds.has(id)))];
}

/** Fills in the readings of one owner's instances: from a listing, and then directly for those that it lacks. */
async function readOwner(
  { runners, ledger, clock }: ObserveServices,
  settings: ScaleDownSettings,
  owner: Owner,
  fleet: ObservedInstance[],
  lookUps: { left: number },
  deadline: Deadline,
): Promise<void> {
  const listing = await listRunners(runners, owner, deadline);
  for (const observed of fleet) observed.reading = listing.readingFor(observed.instance);
  const guessNames = nameGuesser(fleet, settings.runnerNamePrefix);
  for (const { instance, reading } of fleet) {
    if (!reading.runners.some(({ name }) => name.endsWith(instance.id))) reading.otherNames = guessNames(instance);
  }

  const bootedBy = clock.now() - settings.bootTimeMs;
  const suspects = fleet.filter(
    ({ instance, reading }) =>
      reading.state === 'unlisted' &&
      isLive(instance) &&
      instance.launchedAt <= bootedBy &&
      !instance.bypassRemoval &&
      !isUnclaimedStandby(instance),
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
}
