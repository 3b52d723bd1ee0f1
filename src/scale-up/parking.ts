import QuickLRU from 'quick-lru';
import { canHandOver, LONGEST_BACKLOG_TO_HAND_OVER } from '../fleet/allowance.js';
import type { Dispatch } from '../fleet/dispatch.js';
import type { Job } from '../fleet/job.js';
import type { Services } from '../fleet/ports.js';
import { MINUTE_MS } from '../runtime/clock.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed } from '../runtime/failure.js';
import type { ScaleUpSettings } from '../settings/handlers.js';
import { askDemand, mustAsk } from './demand.js';
import { categoryOf, outcomeOf, type DispatchOutcome } from './outcome.js';

const OVERDUE_CHECK_INTERVAL_MS = 10 * MINUTE_MS;

/** The function that it returns settles a dispatch for which there is no slot. */
export function createParking(
  services: Services<'jobs' | 'instances' | 'queues'>,
  settings: ScaleUpSettings,
): (dispatch: Dispatch, deadline: Deadline) => Promise<DispatchOutcome> {
  const { clock, queues } = services;
  const lastCheck = new QuickLRU<number, number>({ maxSize: 20_000 });

  async function willComeBack({ message }: Dispatch, job: Job, deadline: Deadline): Promise<boolean> {
    const reconcilable =
      settings.reconcilerEnabled && job.status === 'queued' && canHandOver(clock.now() - job.createdAt);
    if (!reconcilable || !message.queueId) return false;
    const backlog = await attempt(queues.depth(message.queueId, deadline));
    return !failed(backlog) && backlog <= LONGEST_BACKLOG_TO_HAND_OVER;
  }

  return async (dispatch, deadline) => {
    const now = clock.now();
    if (now - dispatch.firstSeenAt < settings.maxWaitMs) return outcomeOf(dispatch, 'at-maximum');
    const checkedLately = now - (lastCheck.get(dispatch.job.id) ?? -Infinity) < OVERDUE_CHECK_INTERVAL_MS;
    if (checkedLately || !mustAsk(settings, dispatch, now)) return outcomeOf(dispatch, 'overdue');

    const { reason, job, error } = await askDemand(services, settings, dispatch, deadline);
    if (categoryOf(reason) === 'dropped') return outcomeOf(dispatch, reason);
    if (job && (await willComeBack(dispatch, job, deadline)))
      return outcomeOf(dispatch, 'handed-over', { target: job });
    lastCheck.set(dispatch.job.id, now);
    return outcomeOf(dispatch, 'overdue', { error });
  };
}
