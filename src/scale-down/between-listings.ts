// GitHub cannot list just one pool's runners. Listing all of an owner's costs a request for each hundred, and every
// pool would pay that at every sweep. So a long listing is made less often, and in between a sweep asks only about the
// instances that may be leaving.
import { isLive, type Instance } from '../fleet/instance.js';
import { isWarned } from '../fleet/phase.js';
import type { ObservedInstance, Reading } from '../fleet/reading.js';
import type { LastListing } from '../ledger/records.js';
import { MINUTE_MS, SECOND_MS } from '../runtime/clock.js';
import type { ScaleDownSettings } from '../settings/handlers.js';
import { nameGuesser } from './runner-names.js';

/** This holds a pool's listings of one owner to 80 requests an hour, up to 2,000 runners. */
const PAUSE_PER_PAGE_MS = 45 * SECOND_MS;
/** An instance that has stopped working without ending itself is noticed within this time. */
const LONGEST_PAUSE_MS = 15 * MINUTE_MS;
/** A repeated look-up is answered from its ETag, free of the quota, while the pages of a busy owner always change. */
const LOOK_UPS_PER_PAGE = 3;

export const isListingDue = ({ at, pages }: LastListing, now: number): boolean =>
  at > now || now - at >= Math.min(LONGEST_PAUSE_MS, pages * PAUSE_PER_PAGE_MS);

/** With more to read than this, a listing is the cheaper way. */
export const mostLookUps = ({ pages }: LastListing): number => pages * LOOK_UPS_PER_PAGE;

/** Skipping can only keep an instance. One that is on its way out is never skipped, so its span has no gap. */
export function reasonToSkip(
  instance: Instance,
  last: LastListing,
  { bootTimeMs, minimumRunningTimeMs }: ScaleDownSettings,
  now: number,
): Reading['skipped'] {
  const { idleMark, hungMark, orphan, retireRequest, launchedAt, startedJobs, drainedAt } = instance;
  if (idleMark !== undefined || hungMark !== undefined || orphan || retireRequest || isWarned(instance))
    return undefined;
  if (startedJobs.some(({ startedAt }) => startedAt >= last.at)) return 'presumed-busy';
  if (launchedAt < last.at && !last.notBusy.includes(instance.id)) return 'presumed-busy';
  const isYoung = now - launchedAt < Math.max(bootTimeMs, minimumRunningTimeMs);
  return isYoung && drainedAt === undefined ? 'too-young' : undefined;
}

/** What to remember of a listing. Undefined if the next sweep is to list again. */
export function toRemember(
  fleet: ObservedInstance[],
  { at, pages }: Pick<LastListing, 'at' | 'pages'>,
  { runnerNamePrefix }: ScaleDownSettings,
): LastListing | undefined {
  const guessNames = nameGuesser([], runnerNamePrefix);
  const canBeLookedUp = ({ instance, reading }: ObservedInstance) =>
    reading.runners.every(({ name }) => guessNames(instance).includes(name));
  if (pages <= 1 || !fleet.every(canBeLookedUp)) return undefined;
  const notBusy = fleet.filter(({ instance, reading }) => isLive(instance) && reading.state !== 'busy');
  return { at, pages, notBusy: notBusy.map(({ instance }) => instance.id) };
}
