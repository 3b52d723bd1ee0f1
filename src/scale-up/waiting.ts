import { canHandOver, LONGEST_BACKLOG_TO_HAND_OVER } from '../fleet/allowance.js';
import type { Dispatch } from '../fleet/dispatch.js';
import type { Job } from '../fleet/job.js';
import type { Services } from '../fleet/ports.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed } from '../runtime/failure.js';
import type { ScaleUpSettings } from '../settings/handlers.js';
import { categoryOf, decisionFor, type DispatchDecision } from './decision.js';
import { mustCheckJob } from './demand.js';
import type { Plan } from './plan.js';
import type { Rechecks } from './rechecks.js';

/** Decides a dispatch that cannot be launched now. Past the wait bound, it is dropped if its job is gone. */
export async function decideWaiting(
  services: Services<'queues'>,
  settings: ScaleUpSettings,
  rechecks: Rechecks,
  { candidate, reason, error }: Plan['waiting'][number],
  deadline: Deadline,
): Promise<DispatchDecision> {
  const now = services.clock.now();
  if (now - candidate.firstSeenAt < settings.maxWaitMs) return decisionFor(candidate, reason, { error });

  const demand = mustCheckJob(settings, candidate, now) ? await rechecks.check(candidate, deadline) : undefined;
  if (demand && categoryOf(demand.reason) === 'dropped') return decisionFor(candidate, demand.reason);
  if (reason !== 'at-maximum') return decisionFor(candidate, reason, { error });
  if (demand?.job && (await willComeBack(services, settings, candidate, demand.job, deadline))) {
    return decisionFor(candidate, 'handed-over', { target: demand.job });
  }
  return decisionFor(candidate, 'overdue', { error: demand?.error });
}

async function willComeBack(
  { queues, clock }: Services<'queues'>,
  settings: ScaleUpSettings,
  { message }: Dispatch,
  job: Job,
  deadline: Deadline,
): Promise<boolean> {
  const reconcilable =
    settings.reconcilerEnabled && job.status === 'queued' && canHandOver(clock.now() - job.createdAt);
  if (!reconcilable || !message.queueId) return false;
  const backlog = await attempt(queues.depth(message.queueId, deadline));
  return !failed(backlog) && backlog <= LONGEST_BACKLOG_TO_HAND_OVER;
}
