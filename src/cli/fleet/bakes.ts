// What each pool's bakes have in EC2, for `status` and `empty`.
import { listParts } from '../../bake/parts.js';
import { troubleWith } from '../../bake/plan.js';
import { isProven } from '../../demand/breaker.js';
import { hasEnded } from '../../fleet/instance.js';
import { bakedFor, type BakeMark } from '../../fleet/tags.js';
import type { ImagesRecord } from '../../ledger/records.js';
import { toIsoTime } from '../../runtime/iso-time.js';
import { formatNumber, formatTime } from '../format.js';
import { styled, type Terminal } from '../terminal.js';
import type { Sources } from './sources.js';

const IMAGE_STATES = {
  good: 'is in use',
  'on-trial': 'is on trial',
  'being-made': 'is being made',
  unused: 'is not used, and is due to be removed',
};

/** As `--json` prints it. */
export interface BakeView {
  pool: string;
  images: { imageId: string; state: keyof typeof IMAGE_STATES; createdAt: string }[];
  instances: { instanceId: string; state: string; launchedAt: string }[];
  snapshots: { snapshotId: string; sizeGb: number }[];
  problem: string | null;
}

function stateOf(id: string, { images, bake }: ImagesRecord): keyof typeof IMAGE_STATES {
  const image = images.find((one) => one.id === id);
  if (image) return isProven(image.boots) ? 'good' : 'on-trial';
  return bake?.imageId === id ? 'being-made' : 'unused';
}

/** Only the pools that have ever baked. It is undefined if that, or what they have, could not be read. */
export async function readBakes(sources: Sources): Promise<BakeView[] | undefined> {
  if (!sources.ledger) return [];
  const pools = [...sources.deployment.pools, ...sources.deployment.removedPools];
  const environments = pools.map(({ environment }) => environment);
  const records = await sources.readLedger((ledger, deadline) => ledger.readMany('images', environments, deadline));
  if (!records?.size) return records && [];
  const tags = bakedFor(...records.keys());
  const parts = await sources.read('the baked images', (deadline) => listParts(sources.aws, tags, deadline));
  if (!parts) return undefined;

  return pools.flatMap(({ key, environment, handlers }) => {
    const stored = records.get(environment);
    if (!stored) return [];
    // The record of a pool that no longer bakes stays as it was.
    const hasStopped = sources.deployment.isWhole && !handlers.some(({ name }) => name === 'bakeHandler');
    const record = hasStopped ? { images: [] } : stored;
    const own = <Part extends { bake: BakeMark }>(all: Part[]) =>
      all.filter(({ bake }) => bake.environment === environment);
    return {
      pool: key,
      images: own(parts.images).map(({ id, createdAt }) => ({
        imageId: id,
        state: stateOf(id, record),
        createdAt: toIsoTime(createdAt),
      })),
      instances: own(parts.instances)
        .filter((one) => !hasEnded(one))
        .map(({ id, state, launchedAt }) => ({ instanceId: id, state, launchedAt: toIsoTime(launchedAt) })),
      snapshots: own(parts.snapshots).map(({ id, sizeGb }) => ({ snapshotId: id, sizeGb })),
      problem: troubleWith(record, sources.aws.clock.now()) ?? null,
    };
  });
}

export const idsOfParts = (views: BakeView[]): string[] =>
  views.flatMap(({ images, instances, snapshots }) => [
    ...instances.map(({ instanceId }) => instanceId),
    ...images.map(({ imageId }) => imageId),
    ...snapshots.map(({ snapshotId }) => snapshotId),
  ]);

export function printBakes(views: BakeView[], terminal: Terminal): void {
  const since = (time: string) => formatTime(Date.parse(time));
  for (const { pool, images, instances, snapshots, problem } of views) {
    if (problem) terminal.print(styled('red', `Baking fails for ${pool}: ${problem}.`));
    for (const { instanceId, state, launchedAt } of instances)
      terminal.print(`${pool} has the bake instance ${instanceId} (${state}), launched at ${since(launchedAt)}.`);
    for (const { imageId, state, createdAt } of images)
      terminal.print(`${pool}'s image ${imageId}, of ${since(createdAt)}, ${IMAGE_STATES[state]}.`);
    const gb = snapshots.reduce((sum, { sizeGb }) => sum + sizeGb, 0);
    if (gb > 0) terminal.print(`${pool} has ${formatNumber(gb)} GB of snapshots.`);
  }
}
