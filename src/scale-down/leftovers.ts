import type { Services } from '../fleet/ports.js';
import { mapConcurrently, rotate } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed } from '../runtime/failure.js';
import type { Sighting } from './reading.js';

/** Removes the registrations that this environment's terminated instances left, and returns how many. */
export async function removeLeftovers(
  { runners, log, random }: Services<'runners'>,
  terminated: Sighting[],
  dryRun: boolean,
  deadline: Deadline,
): Promise<number> {
  const leftovers = terminated.flatMap(({ instance, owner, reading }) =>
    reading.runners.filter((runner) => !runner.busy).map((runner) => ({ instance, owner: owner!, runner })),
  );
  let removed = 0;
  await mapConcurrently(rotate(leftovers, random), async ({ instance, owner, runner }) => {
    const fields = { instanceId: instance.id, owner: owner.name, runnerId: runner.id, reason: 'instance-terminated' };
    if (dryRun) return log.info(`would remove the registration of ${instance.id}`, fields);
    const result = await attempt(runners.deregister(owner, runner.id, deadline));
    if (!failed(result)) {
      removed += 1;
      log.info(`removed the registration of ${instance.id}`, fields);
    } else if (result.kind !== 'not-found' && result.kind !== 'deadline') {
      log.warn(`could not remove the registration of ${instance.id}`, { ...fields, error: result.message });
    }
  });
  return removed;
}
