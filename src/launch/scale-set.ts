import type { Services } from '../fleet/ports.js';
import type { ScaleSetSpec, ScaleSetState } from '../fleet/scale-set.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed } from '../runtime/failure.js';

/** Nothing ever deletes a set, but one can vanish from the service, so it is looked for on every run. */
export async function findOrCreate(
  { scaleSets }: Services<'scaleSets'>,
  spec: ScaleSetSpec,
  deadline: Deadline,
  { dryRun = false } = {},
): Promise<{ set: ScaleSetState; isNew: boolean }> {
  const found = await scaleSets.find(spec, deadline);
  if (found) return { set: found, isNew: false };
  // No instance is in the class of a set that is only imagined.
  if (dryRun) return { set: { ...spec, id: 0 }, isNew: true };
  const created = await attempt(scaleSets.create(spec, deadline));
  if (!failed(created)) return { set: created, isNew: true };
  // Another invocation may have made it first, or only the reply may have been lost.
  const set = await scaleSets.find(spec, deadline);
  if (!set) throw created;
  return { set, isNew: false };
}
