// The two steps of a bake that create something. What an unanswered request creates is never used: it is in no record, so
// it is removed as a leftover.
import { bakeTags } from '../fleet/tags.js';
import { acquireInstances, refusalOf } from '../launch/acquire.js';
import type { Bake, ImagesRecord } from '../ledger/records.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed } from '../runtime/failure.js';
import { randomId } from '../runtime/random-id.js';
import { BAKE_TIME } from '../runtime/time-budgets.js';
import type { BakeSettings } from '../settings/handlers.js';
import type { BakeDecision } from './decision.js';
import type { BakeServices } from './observe.js';

export async function launchBake(
  services: BakeServices,
  settings: BakeSettings,
  { bake, baseImageId }: { bake: Bake; baseImageId: string | undefined },
  deadline: Deadline,
): Promise<BakeDecision> {
  // A spot instance that a fleet has launched cannot be stopped.
  const onDemand = { ...settings, capacityType: 'on-demand' } as const;
  // The base is named, because its parameter may have moved since the stamp was made.
  const wanted = { count: 1, overrides: { ImageId: baseImageId }, tags: tagsFor(settings, bake.id) };
  const grant = await acquireInstances(services, onDemand, wanted, BAKE_TIME.create(deadline));
  // Without an answer, the instance was found by a tag, which proves nothing.
  const instanceId = grant.inDoubt ? undefined : grant.instanceIds[0];
  if (instanceId) {
    const withInstance = (record: ImagesRecord) => ({ ...record, bake: { ...bake, instanceId } });
    return { reason: 'bake-due', id: instanceId, error: await amend(services, settings, bake, withInstance, deadline) };
  }
  // A refusal has cost no boot, so it does not count as a bake.
  const undone = ({ images, attempts }: ImagesRecord) => ({
    images,
    attempts: { ...attempts!, bakes: attempts!.bakes - 1 },
  });
  if (!grant.inDoubt) await amend(services, settings, bake, undone, deadline);
  return { reason: 'bake-due', error: refusalOf(grant, settings).error ?? 'EC2 granted no instance' };
}

export async function createImage(
  services: BakeServices,
  settings: BakeSettings,
  bake: Bake,
  deadline: Deadline,
): Promise<BakeDecision> {
  const instanceId = bake.instanceId!;
  const id = randomId(services);
  const tags = { ...settings.imageTags, ...tagsFor(settings, id) };
  const request = { instanceId, name: `${settings.environment}-${id}`, tags };
  const imageId = await attempt(services.images.create(request, BAKE_TIME.create(deadline)));
  if (failed(imageId)) return { reason: 'bake-installed', id: instanceId, error: imageId.message };
  const withImage = (record: ImagesRecord) => ({
    ...record,
    bake: { ...bake, imageId: record.bake!.imageId ?? imageId },
  });
  return {
    reason: 'bake-installed',
    id: instanceId,
    error: await amend(services, settings, bake, withImage, deadline),
  };
}

const tagsFor = ({ environment, deployment }: BakeSettings, id: string) => bakeTags({ id, environment }, deployment);

/** Changes the record, unless another run has ended this bake. Returns why it could not, if it could not. */
async function amend(
  { ledger }: BakeServices,
  { environment }: BakeSettings,
  { id }: Bake,
  change: (record: ImagesRecord) => ImagesRecord,
  deadline: Deadline,
): Promise<string | undefined> {
  const ofThisBake = (record?: ImagesRecord) => (record?.bake?.id === id ? change(record) : undefined);
  const written = await ledger.update('images', environment, ofThisBake, deadline);
  return failed(written) ? written.message : undefined;
}
