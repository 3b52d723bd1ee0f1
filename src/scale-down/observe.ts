import {
  inEnvironment,
  isFlagged,
  isLive,
  LIVE_STATES,
  ownerOf,
  STOPPED_STATES,
  type Instance,
} from '../fleet/instance.js';
import { ownerKey, type Owner } from '../fleet/owner.js';
import type { Services } from '../fleet/ports.js';
import { listRegistrations } from '../fleet/registrations.js';
import { TAG } from '../fleet/tags.js';
import { groupBy, mapConcurrently, rotate } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed } from '../runtime/failure.js';
import type { ScaleDownSettings } from '../settings/handlers.js';
import { failedReading, lookUpRunner, readingOf, type Sighting } from './reading.js';
import { nameGuesser } from './runner-names.js';

export interface Snapshot {
  /** Stopped ones too. */
  live: Sighting[];
  /** Terminated instances that EC2 still shows, for the registrations that they left. */
  terminated: Sighting[];
}

/** Of a minute's requests. Each suspect that is removed needs a second look-up, which must still fit. */
const LOOK_UP_SHARE = 1 / 3;

type Observers = Services<'instances' | 'runners'>;

/** Throws only if the live instances cannot be listed. */
export async function observe(services: Observers, settings: ScaleDownSettings, deadline: Deadline): Promise<Snapshot> {
  const tags = inEnvironment(settings.environment);
  const [live, terminated] = await Promise.all([
    services.instances.describe({ tags, states: [...LIVE_STATES, ...STOPPED_STATES] }, deadline),
    attempt(services.instances.describe({ tags, states: ['terminated'] }, deadline.share(1 / 4))),
  ]);
  // Live first: one that ended between the two listings is then treated as live, which is the careful reading.
  const instances = new Map<string, Instance>();
  for (const instance of [...live, ...(failed(terminated) ? [] : terminated)]) {
    if (!instances.has(instance.id)) instances.set(instance.id, instance);
  }
  const sightings = [...instances.values()].map((instance): Sighting => ({
    instance,
    owner: ownerOf(instance),
    reading: { state: 'unread', runners: [] },
  }));

  const byOwner = [...groupBy(sightings, ({ owner }) => owner && ownerKey(owner)).values()];
  const hasLive = ([first]: [Sighting, ...Sighting[]]) => Number(first.instance.state !== 'terminated');
  const liveOwnersFirst = rotate(byOwner, services.random).sort((a, b) => hasLive(b) - hasLive(a));
  const lookUps = { left: Math.ceil(settings.pointsPerMinute * LOOK_UP_SHARE) };
  await mapConcurrently(liveOwnersFirst, async (group) => {
    if (group[0].owner) await readOwner(services, settings, group[0].owner, group, lookUps, deadline);
  });
  return {
    live: sightings.filter(({ instance }) => instance.state !== 'terminated'),
    terminated: sightings.filter(({ instance }) => instance.state === 'terminated'),
  };
}

async function readOwner(
  { runners, clock }: Observers,
  settings: ScaleDownSettings,
  owner: Owner,
  sightings: Sighting[],
  lookUps: { left: number },
  deadline: Deadline,
): Promise<void> {
  const listed = await attempt(listRegistrations(runners, owner, deadline));
  for (const sighting of sightings) {
    sighting.reading = failed(listed)
      ? failedReading(listed)
      : readingOf(listed.get(sighting.instance.id) ?? [], 'unlisted');
  }

  const guessNames = nameGuesser(sightings, settings.runnerNamePrefix);
  for (const { instance, reading } of sightings) {
    if (!reading.runners.some(({ name }) => name.endsWith(instance.id))) reading.otherNames = guessNames(instance);
  }

  const bootedBy = clock.now() - settings.bootTimeMs;
  const suspects = sightings.filter(
    ({ instance, reading }) =>
      reading.state === 'unlisted' &&
      isLive(instance) &&
      instance.launchedAt <= bootedBy &&
      !isFlagged(instance, TAG.bypassRemoval),
  );

  // Tagged orphans first: they leave the fleet, so the rest get their turn in a later sweep.
  const tagged = ({ instance }: Sighting) => Number(isFlagged(instance, TAG.orphan));
  suspects.sort((a, b) => tagged(b) - tagged(a));
  await mapConcurrently(suspects, async (sighting) => {
    sighting.reading = { ...sighting.reading, state: 'unread' };
    if (lookUps.left-- > 0) sighting.reading = await lookUpRunner(runners, sighting, deadline);
  });
}
