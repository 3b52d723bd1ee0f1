// Deregistration before termination. GitHub gives no job to a runner that it has deleted, and refuses to delete one that
// it knows to be busy, so an instance is terminated only after its runners are gone.
import type { Services } from '../fleet/ports.js';
import { mapConcurrently } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed, type Failure } from '../runtime/failure.js';
import { SCALE_DOWN_TIME } from '../runtime/time-budgets.js';
import { terminate, type Evidence } from '../termination/terminate.js';
import { confirm } from './confirm.js';
import { afterTermination, isRemoval, withFailure, type InstanceDecision } from './decision.js';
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

  const terminations = deregistered
    .filter(({ decision }) => isRemoval(decision))
    .map(({ decision: { instance, reading }, deleted }) => ({
      instanceId: instance.id,
      evidence: { kind: 'deregistered', reading, deleted } satisfies Evidence,
    }));
  const failures = await terminate(services, terminations, deadline);
  return deregistered.map(({ decision }) => afterTermination(decision, failures.get(decision.instance.id)));
}

/** Returns the decision as it stands afterwards, and the ids of the runners that GitHub deleted. */
async function deregister(
  { runners }: RemoveServices,
  decision: InstanceDecision,
  deadline: Deadline,
): Promise<{ decision: InstanceDecision; deleted: number[] }> {
  const deleted: number[] = [];
  if (!isRemoval(decision)) return { decision, deleted };
  // A busy runner here is a hung one, which GitHub will not delete.
  for (const { id } of decision.reading.runners.filter(({ busy }) => !busy)) {
    const result = await attempt(runners.deregister(decision.instance.owner!, id, deadline));
    if (failed(result)) {
      const soFar = deleted.length > 0 ? { ...decision, deregistered: true } : decision;
      return { decision: notDeregistered(soFar, result), deleted };
    }
    deleted.push(id);
  }
  return {
    decision: { ...decision, deregistered: decision.reason === 'hung' ? undefined : deleted.length > 0 },
    deleted,
  };
}

function notDeregistered(decision: InstanceDecision, failure: Failure): InstanceDecision {
  if (failure.kind === 'rejected') return { ...decision, reason: 'busy-on-deregister', removableAt: undefined };
  return withFailure(decision, failure.kind === 'deadline' ? 'out-of-time' : 'deregistration-failed', failure);
}
