// Keeps a pool's own image: it boots one instance that installs everything and stops, makes an image of that, and watches
// the image's boots. Each run takes one step, and runs may overlap. `launch/images.ts` chooses the image for a launch.
import type { ImagesRecord } from '../ledger/records.js';
import type { Report } from '../report/decision.js';
import { mapConcurrently } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed } from '../runtime/failure.js';
import { randomId } from '../runtime/random-id.js';
import { BAKE_TIME } from '../runtime/time-budgets.js';
import type { BakeSettings } from '../settings/handlers.js';
import { createImage, launchBake } from './apply.js';
import type { BakeDecision } from './decision.js';
import { observe, type BakeServices } from './observe.js';
import { failureAmong, findLeftovers, recordPart, removeLeftovers } from './parts.js';
import { planBake, troubleWith } from './plan.js';

const idsIn = (record: ImagesRecord | undefined) => [
  record?.bake?.instanceId,
  record?.bake?.imageId,
  ...(record?.images ?? []).map(({ id }) => id),
];

export function createBake(
  services: BakeServices,
  settings: BakeSettings,
): (event: unknown, deadline: Deadline) => Promise<Report<BakeDecision>> {
  const { ledger, clock } = services;
  const { environment, dryRun } = settings;

  return async (_event, deadline) => {
    const observed = await attempt(observe(services, settings, BAKE_TIME.observe(deadline)));
    if (failed(observed)) return { decisions: [], failure: `could not read the bakes: ${observed.message}` };
    const { parts, blueprint } = observed;

    // Launches and other runs write to the record too, so the plan that counts is made on the one that it replaces.
    const terms = { ...settings, nextId: randomId(services) };
    let plan = planBake(observed.record, observed, terms, clock.now());
    const planAgain = (record?: ImagesRecord) => (plan = planBake(record, observed, terms, clock.now())).record;
    const stored = dryRun ? undefined : await ledger.update('images', environment, planAgain, deadline);
    if (failed(stored)) return { decisions: [], failure: `could not store the plan: ${stored.message}` };

    async function carryOut(decision: BakeDecision): Promise<BakeDecision> {
      const bake = plan.record.bake!;
      if (decision.reason === 'bake-installed') return createImage(services, settings, bake, deadline);
      if (decision.reason !== 'bake-due' || failed(blueprint)) return decision;
      return launchBake(services, settings, { bake, baseImageId: blueprint.imageId }, deadline);
    }
    // What this plan drops stays until the next run, because a launch may have just chosen it.
    const needed = [...idsIn(observed.record), ...idsIn(plan.record)];
    const leftovers = findLeftovers(parts, ({ id }) => needed.includes(id), clock.now());
    const [applied, removals] = await Promise.all([
      dryRun ? plan.decisions : mapConcurrently(plan.decisions, carryOut),
      removeLeftovers(services, settings, leftovers, deadline),
    ]);

    if (!dryRun)
      await mapConcurrently([...parts.instances, ...parts.snapshots], (part) => recordPart(services, part, deadline));

    const decisions = [...applied, ...removals];
    return {
      decisions,
      metrics: { BakeInTrouble: troubleWith(plan.record, clock.now()) ? 1 : 0 },
      failure: failed(blueprint) ? `could not tell what to bake: ${blueprint.message}` : failureAmong(decisions),
    };
  };
}
