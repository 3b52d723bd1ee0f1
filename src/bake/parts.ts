// The instances, images and snapshots of bakes: listing them, and removing those that nothing needs.
import { isBakeInstance, type BakeInstance, type Image, type Snapshot } from '../fleet/image.js';
import { hasEnded } from '../fleet/instance.js';
import type { Services } from '../fleet/ports.js';
import type { BakeMark, TagFilter } from '../fleet/tags.js';
import type { LedgerServices } from '../ledger/ledger.js';
import type { BakePartRecord } from '../ledger/records.js';
import { MINUTE_MS } from '../runtime/clock.js';
import { mapConcurrently } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed, tolerate } from '../runtime/failure.js';
import { terminate } from '../termination/terminate.js';
import type { BakeDecision } from './decision.js';

/** No run lasts this long, so whoever created something that is older has recorded it, or never will. */
export const UNTIL_RECORDED_MS = 3 * MINUTE_MS;

export interface BakeParts {
  /** With those that have ended. */
  instances: BakeInstance[];
  images: Image[];
  snapshots: Snapshot[];
}

export async function listParts(
  services: Services<'instances' | 'images'>,
  tags: TagFilter,
  deadline: Deadline,
): Promise<BakeParts> {
  const [instances, images, snapshots] = await Promise.all([
    services.instances.describe({ tags }, deadline),
    services.images.describe(tags, deadline),
    services.images.describeSnapshots(tags, deadline),
  ]);
  return { instances: instances.filter(isBakeInstance), images, snapshots };
}

/**
 * Whatever is not needed is a leftover, however it came about, so a crash at any step leaks nothing. A snapshot becomes
 * one only in the run after its image has gone, because EC2 will not delete one that an image still has.
 */
export function findLeftovers(
  { instances, images, snapshots }: BakeParts,
  isNeeded: (part: BakeInstance | Image) => boolean,
  now: number,
): BakeParts {
  const isSettled = (createdAt: number) => now - createdAt >= UNTIL_RECORDED_MS;
  const hasImage = ({ id }: BakeMark) => images.some(({ bake }) => bake.id === id);
  return {
    instances: instances.filter((one) => !hasEnded(one) && isSettled(one.launchedAt) && !isNeeded(one)),
    images: images.filter((one) => isSettled(one.createdAt) && !isNeeded(one)),
    snapshots: snapshots.filter((one) => isSettled(one.createdAt) && !hasImage(one.bake)),
  };
}

function recordOf(part: BakeInstance | Snapshot): BakePartRecord {
  const known = { id: part.id, environment: part.bake.environment };
  if ('sizeGb' in part) return { ...known, createdAt: part.createdAt, sizeGb: part.sizeGb };
  const { launchedAt: createdAt, type, endedAt } = part;
  // EC2 gives one time: that of the stop, until that of the end replaces it.
  return { ...known, createdAt, type, [hasEnded(part) ? 'endedAt' : 'stoppedAt']: endedAt };
}

/** Keeps what the cost report needs. The first account of an end stands. */
export async function recordPart(
  { ledger, clock }: LedgerServices<never>,
  part: BakeInstance | Snapshot,
  deadline: Deadline,
  isGone = 'state' in part && hasEnded(part),
): Promise<void> {
  const record = recordOf(part);
  const endedAt = isGone ? (record.endedAt ?? clock.now()) : undefined;
  const change = (known?: BakePartRecord) => (known?.endedAt ? known : { ...known, ...record, endedAt });
  await ledger.update('bake-part', part.id, change, deadline);
}

export async function removeLeftovers(
  services: LedgerServices<'instances' | 'images'>,
  { dryRun }: { dryRun: boolean },
  { instances, images, snapshots }: BakeParts,
  deadline: Deadline,
): Promise<BakeDecision[]> {
  async function remove(part: BakeInstance | Image | Snapshot): Promise<void> {
    if ('sizeGb' in part) await services.images.deleteSnapshot(part.id, deadline);
    else if ('createdAt' in part) return services.images.deregister(part.id, deadline);
    else {
      const failures = await terminate(
        services,
        [{ instanceId: part.id, evidence: { kind: 'bake', instance: part } }],
        deadline,
      );
      if (failures.has(part.id)) throw failures.get(part.id)!;
    }
    await recordPart(services, part, deadline, true);
  }
  return mapConcurrently([...instances, ...images, ...snapshots], async (part): Promise<BakeDecision> => {
    const result = dryRun ? undefined : await attempt(remove(part).catch(tolerate('not-found')));
    return { reason: 'bake-leftover', id: part.id, error: failed(result) ? result.message : undefined };
  });
}

/** Why a run that made these decisions could not do its job, if it could not. */
export const failureAmong = (decisions: BakeDecision[]): string | undefined =>
  decisions.flatMap(({ reason, id, error }) => (error ? `${id ?? reason}: ${error}` : [])).join('; ') || undefined;
