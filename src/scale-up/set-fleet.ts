// Reads what a scale set's instances are doing. No webhook says which of them have a job, so the runners are listed.
import { classKey, labelSetOfScaleSet } from '../demand/class.js';
import { isLive, wasEnrolled } from '../fleet/instance.js';
import { ownerKey } from '../fleet/owner.js';
import type { ObservedInstance } from '../fleet/reading.js';
import type { ScaleSet } from '../fleet/scale-set.js';
import type { Launcher, LaunchServices } from '../launch/launcher.js';
import type { ObservedPool } from '../observe/pool.js';
import { listRunners, type OwnersRunners } from '../observe/runners.js';
import { MINUTE_MS, SECOND_MS } from '../runtime/clock.js';
import type { Deadline } from '../runtime/deadline.js';
import { Reused } from '../runtime/reused.js';

/** The items here are pages, so listing an owner's runners costs about one request in ten seconds, however many it has. */
const REUSE_RUNNERS = { fromItems: 2, msPerItem: 10 * SECOND_MS, atMostMs: MINUTE_MS };
/** An instance is registered within this time of its launch. */
const REGISTERED_WITHIN_MS = MINUTE_MS;

export const classOfSet = (set: ScaleSet) => classKey(set.owner, labelSetOfScaleSet(set));

export function setFleetReader(services: LaunchServices, launcher: Launcher) {
  const { clock, ledger } = services;
  const listing = new Reused<{ owner: string; runners: OwnersRunners }>(clock, REUSE_RUNNERS);

  async function runnersOf({ owner }: ScaleSet, deadline: Deadline): Promise<OwnersRunners> {
    const known = listing.value;
    if (known?.owner === ownerKey(owner)) return known.runners;
    const runners = await listRunners(services.runners, owner, deadline);
    return listing.keep({ owner: ownerKey(owner), runners }, runners.pages).runners;
  }

  /**
   * Returns the set's instances, the ended ones too. It also brings `observed.view` up to date: it fills in the
   * readings, and removes the instances that can take no job.
   */
  return async function readFleet(
    set: ScaleSet,
    observed: ObservedPool,
    deadline: Deadline,
  ): Promise<ObservedInstance[]> {
    const { view } = observed;
    const fleet = await launcher.instancesOf(classOfSet(set), observed, deadline);
    // EC2 can go on showing a standby as stopped after its start. Left out of the view, it counts by its claim.
    for (const { instance } of view.fleet.values())
      if (instance.standby && !isLive(instance)) view.fleet.delete(instance.id);
    const withoutJob = fleet.filter(({ instance }) => instance.startedJobs.length === 0);
    // A started standby is not in `fleet`, because its boot is judged in a class of its own. It can still be free.
    const mayBeFree = [...view.fleet.values()].filter(({ instance }) => instance.startedJobs.length === 0);
    if (withoutJob.length + mayBeFree.length === 0) return fleet;

    const ended = withoutJob.filter(({ instance }) => !isLive(instance));
    const [runners, records] = await Promise.all([
      runnersOf(set, deadline),
      ledger.readMany(
        'instance',
        ended.map(({ instance }) => instance.id),
        deadline,
      ),
    ]);
    view.instanceRecords = records;
    for (const one of ended) view.fleet.set(one.instance.id, one);
    if (runners.failure) return fleet;

    const claimed = new Set([...view.claims.values()].flat().map(({ instanceId }) => instanceId));
    for (const one of view.fleet.values()) {
      const { instance } = one;
      one.reading = runners.readingFor(instance);
      if (!isLive(instance) || claimed.has(instance.id) || one.reading.runners.some(({ online }) => online)) continue;
      // GitHub removes a runner after its job. Only a listing of one page shows that, since runners slip between pages.
      const wasRegistered = instance.runnerId !== undefined && clock.now() - instance.launchedAt > REGISTERED_WITHIN_MS;
      const hasServed = wasRegistered && one.reading.runners.length === 0 && runners.pages <= 1;
      // A crash can leave an instance with a runner, but without a token.
      if (hasServed || !wasEnrolled(instance)) view.fleet.delete(instance.id);
    }
    return fleet;
  };
}
