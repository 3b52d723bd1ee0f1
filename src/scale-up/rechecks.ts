// Checks jobs that cannot be launched now, so that dead ones leave the queue. That is only tidying, so it has the last
// claim on GitHub's quota, and an hourly budget that does not grow with the queue.
import type { Dispatch } from '../fleet/dispatch.js';
import { accountOf } from '../fleet/owner.js';
import { refilled } from '../ledger/budget.js';
import type { JobRecord } from '../ledger/job-record.js';
import type { LedgerServices } from '../ledger/ledger.js';
import { reserveForRechecks } from '../observe/job-scan.js';
import { MINUTE_MS } from '../runtime/clock.js';
import { mapConcurrently } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import type { ScaleUpSettings } from '../settings/handlers.js';
import { categoryOf, decisionFor, keepsMessage, type DispatchDecision } from './decision.js';
import { hasWaited, mustCheckJob, readDemand } from './demand.js';

const BUDGET = { burst: 100, perHour: 200 };
const SAME_JOB_INTERVAL_MS = 10 * MINUTE_MS;

/** Returns the decisions, with those dropped whose jobs turn out to be gone, and those past the wait bound overdue. */
export async function recheck(
  services: LedgerServices<'jobs' | 'instances'>,
  settings: ScaleUpSettings,
  decisions: DispatchDecision[],
  records: Map<number, JobRecord>,
  deadline: Deadline,
): Promise<DispatchDecision[]> {
  const { clock, jobs, ledger } = services;
  const now = clock.now();
  const isOverdue = (dispatch: Dispatch) => now - dispatch.firstSeenAt >= settings.maxWaitMs;
  const wanted = decisions.filter((decision) => {
    const { dispatch, reason } = decision;
    if (!dispatch || !keepsMessage(decision) || reason === 'follow-up-failed') return false;
    const quota = jobs.remainingQuota(accountOf(dispatch.job.repository)) ?? Infinity;
    // A fresh dispatch was not checked before its launch failed.
    const wasNeverChecked =
      categoryOf(reason) === 'failed' &&
      settings.checkWaitedJobs &&
      !settings.checkEveryJob &&
      !hasWaited(dispatch, now);
    return (
      quota > reserveForRechecks(settings) &&
      (wasNeverChecked || (isOverdue(dispatch) && mustCheckJob(settings, dispatch, now)))
    );
  });

  let left =
    wanted.length > 0 ? refilled(await ledger.read('rechecks', settings.environment, deadline), BUDGET, now).left : 0;
  const chosen = wanted.filter(({ dispatch }) => {
    const isDue = isDueWith(left, records.get(dispatch!.job.id), now);
    if (isDue) left -= 1;
    return isDue;
  });

  return mapConcurrently(decisions, async (decision): Promise<DispatchDecision> => {
    const { dispatch } = decision;
    if (!dispatch) return decision;
    const reason = decision.reason === 'at-maximum' && isOverdue(dispatch) ? 'overdue' : decision.reason;
    if (!chosen.includes(decision)) return { ...decision, reason };
    const demand = await readDemand(services, settings, dispatch, records.get(dispatch.job.id), deadline);
    if (categoryOf(demand.reason) === 'dropped') return decisionFor(dispatch, demand.reason);
    return { ...decision, reason, error: decision.error ?? demand.error, rechecked: true };
  });
}

/** Half of the budget is kept for first checks, so that every job gets one. */
function isDueWith(budgetLeft: number, record: JobRecord | undefined, now: number): boolean {
  if (record?.recheckedAt === undefined) return budgetLeft >= 1;
  return budgetLeft >= BUDGET.burst / 2 && now - record.recheckedAt >= SAME_JOB_INTERVAL_MS;
}

/** A check that ends a dispatch happens once for that dispatch, so only those that found the job waiting are charged. */
export async function chargeRechecks(
  { ledger, clock }: LedgerServices<never>,
  { environment }: ScaleUpSettings,
  decisions: DispatchDecision[],
  deadline: Deadline,
): Promise<void> {
  const count = decisions.filter(({ rechecked }) => rechecked).length;
  if (count === 0) return;
  await ledger.update(
    'rechecks',
    environment,
    (budget) => {
      const { left, at } = refilled(budget, BUDGET, clock.now());
      return { left: left - count, at };
    },
    deadline,
  );
}
