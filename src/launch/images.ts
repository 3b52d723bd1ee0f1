// Which image a launch uses: the pool's newest baked one, as far as its breaker allows, then the last good one, and then
// the base. Whatever goes wrong here, the launch is still made.
import { isProven, judgeUnproven } from '../demand/breaker.js';
import { hasDynamicLabels } from '../demand/class.js';
import type { InstanceGrant } from '../fleet/ports.js';
import type { LedgerServices } from '../ledger/ledger.js';
import type { BakedImage, ImagesRecord } from '../ledger/records.js';
import { mapConcurrently } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed } from '../runtime/failure.js';
import { randomId } from '../runtime/random-id.js';
import { LAUNCH_TIME } from '../runtime/time-budgets.js';
import type { LaunchSettings } from '../settings/handlers.js';
import { acquireInstances, mergeGrants, refusalOf, type Wanted } from './acquire.js';
import { bootTimeOf } from './breakers.js';
import { labelSetOfKind, type LaunchKind } from './result.js';

type Services = LedgerServices<'instances' | 'parameters'>;

/**
 * Which baked images a launch may use. With `any`, that includes one on trial, and a failed boot counts against the
 * image. With `proven`, the boot could fail for reasons of its own, so it gets only an image that has passed its
 * trials, and does not count against it.
 */
export type ImageUse = 'any' | 'proven' | 'none';

/** A label that names an image or describes a disk was written for the base, whose snapshot may be smaller. */
export function imageUseFor(kind: LaunchKind): ImageUse {
  const { overrides } = kind.customisation;
  if (overrides.ImageId || overrides.BlockDevice) return 'none';
  return hasDynamicLabels(labelSetOfKind(kind)) ? 'proven' : 'any';
}

export function acquireFromImages(
  services: Services,
  settings: LaunchSettings,
  wanted: Wanted,
  use: ImageUse,
  deadline: Deadline,
): Promise<InstanceGrant> {
  return settings.bakeRecipe === undefined || use === 'none'
    ? acquireInstances(services, settings, wanted, deadline)
    : acquireInShares(services, settings, wanted, use, deadline);
}

async function acquireInShares(
  services: Services,
  settings: LaunchSettings,
  wanted: Wanted,
  use: ImageUse,
  deadline: Deadline,
): Promise<InstanceGrant> {
  const fromBase = (count: number) => acquireInstances(services, settings, { ...wanted, count }, deadline);

  async function fromImage(imageId: string, count: number): Promise<InstanceGrant> {
    const launchedAt = services.clock.now();
    const overrides = { ...wanted.overrides, ImageId: imageId };
    const grant = await acquireInstances(services, settings, { ...wanted, count, overrides }, deadline);
    const { reason, error } = refusalOf(grant, settings);
    if (grant.instanceIds.length > 0 || grant.inDoubt || reason === 'no-capacity') return grant;

    const second = await fromBase(count);
    // EC2 takes the same request with the base, so it was the image that it refused.
    if (use === 'any' && second.instanceIds.length > 0 && !grant.errors.every(({ code }) => isThrottle(code))) {
      const failure = { at: services.clock.now(), reason, error: error?.slice(0, 300), wasRefusal: true };
      const outcome = { id: randomId(services), launchedAt, failure };
      const withRefusal = (image: BakedImage) => ({ ...image, boots: [...image.boots, outcome] });
      const change = (record?: ImagesRecord) => record && withImage(record, imageId, withRefusal);
      await services.ledger.update('images', settings.environment, change, LAUNCH_TIME.chooseImage(deadline));
    }
    return second;
  }

  const shares = await chooseImages(services, settings, wanted.count, use, LAUNCH_TIME.chooseImage(deadline));
  const grants = await mapConcurrently(
    shares.filter(({ count }) => count > 0),
    ({ imageId, count }) => (imageId ? fromImage(imageId, count) : fromBase(count)),
  );
  return mergeGrants(grants);
}

/** A throttle says nothing about the image. */
const isThrottle = (code: string) => code === 'rate-limited' || code.includes('Throttl');

const withImage = (record: ImagesRecord, id: string, change: (image: BakedImage) => BakedImage): ImagesRecord => ({
  ...record,
  images: record.images.map((image) => (image.id === id ? change(image) : image)),
});

/** A share with no image is the base's. Trials come last, so the jobs that have waited longest get none. */
async function chooseImages(
  services: Services,
  settings: LaunchSettings,
  count: number,
  use: ImageUse,
  deadline: Deadline,
): Promise<{ imageId?: string; count: number }[]> {
  const record = await attempt(services.ledger.read('images', settings.environment, deadline));
  // An image that was baked with other hooks is not the machine that the user now asks for.
  const images = failed(record) ? [] : (record?.images ?? []).filter(({ recipe }) => recipe === settings.bakeRecipe);
  const good = images.find(({ boots }) => isProven(boots));
  const [newest] = images;
  const isOnTrial = use === 'any' && newest && newest !== good;
  const trials = isOnTrial ? await claimTrials(services, settings, newest, count, deadline) : 0;
  return [
    { imageId: good?.id, count: count - trials },
    { imageId: newest?.id, count: trials },
  ];
}

/** Invocations launch side by side, and EC2 is slow to list what they launch, so each trial is claimed in the ledger. */
async function claimTrials(
  { ledger, clock }: Services,
  settings: LaunchSettings,
  image: BakedImage,
  wanted: number,
  deadline: Deadline,
): Promise<number> {
  // A trial counts for two boot times, so that the launch which replaces a failed one is not a trial again.
  const recent = ({ trials }: BakedImage) => trials.filter((at) => clock.now() - at < 2 * bootTimeOf(settings));
  const room = (one: BakedImage) => Math.min(wanted, judgeUnproven(one.boots).allowed - recent(one).length);
  if (room(image) <= 0) return 0;

  let claimed = 0;
  function claim(record?: ImagesRecord) {
    const current = record?.images.find(({ id }) => id === image.id);
    claimed = Math.max(0, current ? room(current) : 0);
    const times = Array<number>(claimed).fill(clock.now());
    return record && withImage(record, image.id, (one) => ({ ...one, trials: [...recent(one), ...times] }));
  }
  return failed(await ledger.update('images', settings.environment, claim, deadline)) ? 0 : claimed;
}
