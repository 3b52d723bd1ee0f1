// Deregistration before termination. GitHub gives no job to a runner that it has deleted, and refuses to delete one that
// it knows to be busy, so an instance is terminated only after its runners are gone.
import type { Services } from '../fleet/ports.js';
import { callInBatches } from '../runtime/batches.js';
import { mapConcurrently } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed } from '../runtime/failure.js';
import { SCALE_DOWN_TIME } from '../runtime/time-budgets.js';
import { confirm } from './confirm.js';
import { isRemoval, withFailure, type InstanceDecision } from './decision.js';
import type { PlanContext } from './plan.js';
import { WAVE_SIZE } from './removal-queue.js';

type RemoveServices = Services<'instances' | 'runners'>;

/** Confirms the removals, deregisters the runners, and terminates the instances. Returns what really happened. */
export async function remove(
  services: RemoveServices,
  context: PlanContext,
  candidates: InstanceDecision[],
  deadline: Deadline,
): Promise<InstanceDecision[]> {
  const confirmed = await confirm(services, context, candidates, deadline);
  const deregisterBy = SCALE_DOWN_TIME.deregistration(deadline);
  const deregistered = await mapConcurrently(
    confirmed,
    (decision) => deregister(services, decision, deregisterBy),
    WAVE_SIZE,
  );

  const ids = deregistered.filter(isRemoval).map(({ instance }) => instance.id);
  const failures = await callInBatches(ids, (batch) => services.instances.terminate(batch, deadline));
  return deregistered.map((decision) => {
    const failure = failures.get(decision.instance.id);
    if (!failure) return decision;
    return withFailure(decision, failure.kind === 'not-found' ? 'changed-meanwhile' : 'termination-failed', failure);
  });
}

async function deregister(
  { runners }: RemoveServices,
  decision: InstanceDecision,
  deadline: Deadline,
): Promise<InstanceDecision> {
  if (!isRemoval(decision)) return decision;
  // The one exception: GitHub will not delete a hung runner, so its registration goes after its instance.
  const deletable = decision.reading.runners.filter((runner) => !runner.busy);
  for (const runner of deletable) {
    const result = await attempt(runners.deregister(decision.instance.owner!, runner.id, deadline));
    if (!failed(result)) continue;
    const soFar = runner === deletable[0] ? decision : { ...decision, deregistered: true };
    if (result.kind === 'rejected') return { ...soFar, reason: 'busy-on-deregister', removableAt: undefined };
    return withFailure(soFar, result.kind === 'deadline' ? 'out-of-time' : 'deregistration-failed', result);
  }
  return { ...decision, deregistered: decision.reason === 'hung' ? undefined : deletable.length > 0 };
}
