import { dispatchKey } from '../fleet/dispatch.js';
import type { Services } from '../fleet/ports.js';
import { dispatchTags } from '../fleet/tags.js';
import type { Launcher, LaunchOrder } from '../launch/launcher.js';
import type { LaunchResult } from '../launch/result.js';
import { mapConcurrently } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import { isTransient } from '../runtime/retry.js';
import { SCALE_UP_TIME } from '../runtime/time-budgets.js';
import type { ScaleUpSettings } from '../settings/handlers.js';
import { categoryOf, decisionFor, type DispatchDecision } from './decision.js';
import { createFollowUp } from './follow-up.js';
import type { Admission, Plan } from './plan.js';
import type { Rechecks } from './rechecks.js';

/** Decides the plan's admitted dispatches and its copies. */
export type Apply = (plan: Plan, deadline: Deadline) => Promise<DispatchDecision[]>;

/** Gives the decisions that `apply` would give if every launch worked. */
export const skipApply: Apply = async ({ admitted, copies }) => [
  ...copies.map(({ candidate, instance }) => decisionFor(candidate, 'duplicate', { instanceId: instance.id })),
  ...admitted.map(({ candidate, demand, target }) => decisionFor(candidate, demand.reason, { target })),
];

/** The function that it returns launches the admitted dispatches, and sends the retry messages that follow them. */
export function createApply(
  services: Services<'queues'>,
  settings: ScaleUpSettings,
  launcher: Launcher,
  rechecks: Rechecks,
): Apply {
  const followUp = createFollowUp(services, settings);

  async function afterLaunch(
    { candidate, demand, target }: Admission,
    result: LaunchResult,
    deadline: Deadline,
  ): Promise<DispatchDecision> {
    if ('instanceId' in result) {
      const ownJobHasStarted = demand.reason === 'displaced-job' || demand.reason === 'displaced-unknown';
      const unsent = ownJobHasStarted ? undefined : await followUp(candidate, result.instanceId, deadline);
      const detail = { target, instanceId: result.instanceId, error: unsent?.message ?? demand.error };
      // The message is kept for one more try at most, because one that outlived its instance would launch again.
      const keep = unsent && (isTransient(unsent) || unsent.kind === 'deadline');
      return decisionFor(candidate, keep ? 'follow-up-failed' : demand.reason, detail);
    }
    if (demand.reason === 'unchecked' && settings.checkWaitedJobs) {
      const checked = await rechecks.check(candidate, SCALE_UP_TIME.recheckAfterFailure(deadline));
      if (checked && categoryOf(checked.reason) === 'dropped') return decisionFor(candidate, checked.reason);
    }
    return decisionFor(candidate, result.reason, { error: result.error });
  }

  async function launch(admitted: Admission[], deadline: Deadline): Promise<DispatchDecision[]> {
    const orders = new Map(admitted.map((admission) => [orderFor(admission), admission]));
    const results = await launcher.launch([...orders.keys()], SCALE_UP_TIME.launch(deadline));
    return mapConcurrently([...results], ([order, result]) => afterLaunch(orders.get(order)!, result, deadline));
  }

  /** The invocation that launched may have died before its follow-up, or failed to send it. */
  async function afterCopy({ candidate, instance }: Plan['copies'][number], deadline: Deadline) {
    const owesFollowUp = candidate.redelivered && instance.launchedFor?.id === candidate.job.id;
    const unsent = owesFollowUp ? await followUp(candidate, instance.id, deadline) : undefined;
    return decisionFor(candidate, 'duplicate', { instanceId: instance.id, error: unsent?.message });
  }

  return async ({ admitted, copies }, deadline) => {
    const [launched, copied] = await Promise.all([
      launch(admitted, deadline),
      mapConcurrently(copies, (copy) => afterCopy(copy, deadline)),
    ]);
    return [...copied, ...launched];
  };
}

function orderFor({ candidate, target, customisation }: Admission): LaunchOrder {
  const tags = dispatchTags(dispatchKey(candidate.message), target);
  return { owner: candidate.owner, customisation, tags };
}
