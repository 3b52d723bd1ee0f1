import { bootOutcome } from '../demand/boots.js';
import { isProven } from '../demand/breaker.js';
import { hasDynamicLabels, labelSetOfInstance } from '../demand/class.js';
import { hasEnded, wasEnrolled } from '../fleet/instance.js';
import { UNREAD } from '../fleet/reading.js';
import { bakedFor, inEnvironment } from '../fleet/tags.js';
import { readBlueprint, type Blueprint } from '../launch/blueprint.js';
import type { LedgerServices } from '../ledger/ledger.js';
import type { BakedImage, ImagesRecord, Outcome } from '../ledger/records.js';
import { idsOf, mapConcurrently } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed, type Failure } from '../runtime/failure.js';
import { BAKE_TIME } from '../runtime/time-budgets.js';
import type { BakeSettings } from '../settings/handlers.js';
import { listParts } from './parts.js';
import type { BakeSnapshot } from './plan.js';

/** As many as can be on trial before an image has passed. */
const BOOTS_READ = 16;

export type BakeServices = LedgerServices<'instances' | 'images' | 'parameters'>;

export interface ObservedBakes extends BakeSnapshot {
  record: ImagesRecord | undefined;
  blueprint: Blueprint | Failure;
}

/** Throws if the record or the parts cannot be read, because without either, all would look like leftovers. */
export async function observe(
  services: BakeServices,
  settings: BakeSettings,
  deadline: Deadline,
): Promise<ObservedBakes> {
  const { environment, bakeRecipe } = settings;
  const listBy = BAKE_TIME.list(deadline);
  // The pause is read first. If the table fails here, memory stands in and may show no pause, but then the record's
  // read fails too, and ends the run.
  const pool = await services.ledger.read('pool', environment, listBy);
  const [record, parts, blueprint] = await Promise.all([
    services.ledger.read('images', environment, listBy),
    listParts(services, bakedFor(environment), listBy),
    attempt(readBlueprint(services, settings, listBy)),
  ]);
  const boots = await mapConcurrently(
    record?.images ?? [],
    async (image) => [image.id, await readBoots(services, settings, image, deadline)] as const,
  );
  const stamp = failed(blueprint) ? undefined : [blueprint.imageId, blueprint.release ?? 'none', bakeRecipe].join('/');
  return { record, parts, blueprint, stamp, boots: new Map(boots), isPaused: pool?.pause !== undefined };
}

/**
 * EC2 says which instances have the image, so no other can vouch for it. What became of them is in the ledger, from the
 * sweeps and the job events, so this function needs no key to GitHub.
 */
async function readBoots(
  { instances, ledger, clock }: BakeServices,
  { environment, bootTimeMs }: BakeSettings,
  { id: imageId, boots }: BakedImage,
  deadline: Deadline,
): Promise<Outcome[]> {
  const listed = await attempt(instances.describe({ imageId, tags: inEnvironment(environment) }, deadline));
  if (failed(listed)) return [];
  const now = clock.now();
  // In a busy pool the newest are all still booting. And what is older than the evidence has been judged already.
  const [from, to] = isProven(boots)
    ? [Math.min(...boots.map(({ launchedAt }) => launchedAt)), now - bootTimeMs]
    : [-Infinity, Infinity];
  const candidates = listed
    .filter((one) => wasEnrolled(one) && !hasDynamicLabels(labelSetOfInstance(one)))
    .filter(({ launchedAt }) => from <= launchedAt && launchedAt <= to)
    .sort((a, b) => b.launchedAt - a.launchedAt);
  // A boot that hangs is known to have failed only when the sweep removes it, so the latest that have ended count too.
  const latest = [...new Set([candidates, candidates.filter(hasEnded)].flatMap((some) => some.slice(0, BOOTS_READ)))];
  const records = await ledger.readMany('instance', idsOf(latest), deadline);
  return latest.flatMap((instance) => {
    const outcome = bootOutcome(
      { instance, reading: UNREAD },
      records.get(instance.id),
      { bootTimeMs, hasTable: true },
      now,
    );
    return typeof outcome === 'object' ? outcome : [];
  });
}
