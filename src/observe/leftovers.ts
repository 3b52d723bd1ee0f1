// The registrations that terminated instances leave behind.
import type { Instance } from '../fleet/instance.js';
import type { Services } from '../fleet/ports.js';
import type { ObservedInstance } from '../fleet/reading.js';
import type { Runner } from '../fleet/runner.js';
import type { Decision } from '../report/decision.js';
import { mapConcurrently, rotate } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed, type Failure } from '../runtime/failure.js';

export interface Leftover {
  instance: Instance;
  runner: Runner;
  result: 'planned' | 'removed' | Failure;
}

/** GitHub would refuse to delete a busy one, so that is left until GitHub has noticed that its job is lost. */
export const findLeftovers = (ended: ObservedInstance[]): Leftover[] =>
  ended
    .filter(({ reading }) => reading.runners.length > 0)
    .flatMap(({ instance, reading }) =>
      reading.runners.filter(({ busy }) => !busy).map((runner): Leftover => ({ instance, runner, result: 'planned' })),
    );

/** Leaves out of its answer those that were gone already, and those that there was no time for. */
export async function removeLeftovers(
  { runners, random }: Services<'runners'>,
  leftovers: Leftover[],
  deadline: Deadline,
): Promise<Leftover[]> {
  const results = await mapConcurrently(rotate(leftovers, random), async (leftover): Promise<Leftover[]> => {
    const result = await attempt(runners.deregister(leftover.instance.owner!, leftover.runner.id, deadline));
    if (!failed(result)) return [{ ...leftover, result: 'removed' }];
    return result.kind === 'not-found' || result.kind === 'deadline' ? [] : [{ ...leftover, result }];
  });
  return results.flat();
}

export function describeLeftover({ instance, runner, result }: Leftover): Decision<'instance-terminated'> {
  const action = failed(result) ? 'could not remove' : result === 'planned' ? 'would remove' : 'removed';
  return {
    reason: 'instance-terminated',
    level: failed(result) ? 'warn' : 'info',
    message: `${action} the registration of ${instance.id}`,
    instanceId: instance.id,
    error: failed(result) ? result.message : undefined,
    details: { owner: instance.owner?.name, runnerId: runner.id },
  };
}
