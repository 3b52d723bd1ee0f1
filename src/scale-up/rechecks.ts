// Checks jobs that cannot be launched now, so that dead ones leave the queue. That is only tidying, so it has the last
// claim on GitHub's quota, and an hourly budget that does not grow with the queue.
import type { Dispatch } from '../fleet/dispatch.js';
import { needsRunner } from '../fleet/job.js';
import { accountOf } from '../fleet/owner.js';
import { afterSpending, refilled } from '../ledger/budget.js';
import type { JobRecord } from '../ledger/job-record.js';
import type { LedgerServices } from '../ledger/ledger.js';
import { hasQuota, reserveForRechecks } from '../observe/quota.js';
import { MINUTE_MS } from '../runtime/clock.js';
import { mapConcurrently } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import type { ScaleUpSettings } from '../settings/handlers.js';
import { hasWaited, mustCheckJob, type Candidate } from './batch.js';
import { categoryOf, keepsMessage, type DispatchDecision } from './decision.js';
import { check } from './observe.js';
import type { Plan } from './plan.js';
import type { Snapshot } from './snapshot.js';

const BUDGET = { burst: 100, perHour: 200 };
const SAME_JOB_INTERVAL_MS = 10 * MINUTE_MS;

const isOverdue = ({ firstSeenAt }: Dispatch, { maxWaitMs }: ScaleUpSettings, now: number) =>
  now - firstSeenAt >= maxWaitMs;

export const markOverdue = (decision: DispatchDecision, settings: ScaleUpSettings, now: number): DispatchDecision =>
  decision.reason === 'at-maximum' && isOverdue(decision.dispatch!, settings, now)
    ? { ...decision, reason: 'overdue' }
    : decision;

/** Returns the decisions again. A dispatch whose job has gone is dropped, unless `planAgain` finds another job for it. */
export async function recheck(
  services: LedgerServices<'jobs' | 'instances'>,
  settings: ScaleUpSettings,
  decisions: DispatchDecision[],
  snapshot: Snapshot,
  deadline: Deadline,
  planAgain: (candidates: Candidate[]) => Promise<Plan>,
): Promise<DispatchDecision[]> {
  const { clock, ledger } = services;
  const now = clock.now();
  const jobOf = ({ standsFor, dispatch }: DispatchDecision) =>
    snapshot.observed.view.jobs.get((standsFor ?? dispatch!.job).id)!;
  const wanted = decisions.filter((decision) => {
    const { dispatch, reason } = decision;
    if (!dispatch || !keepsMessage(decision) || reason === 'follow-up-failed') return false;
    if (snapshot.checks.has(jobOf(decision).id)) return false;
    if (!hasQuota(services, accountOf(dispatch.job.repository), reserveForRechecks(settings))) return false;
    // A fresh dispatch was not checked before its launch failed.
    const wasNeverChecked = categoryOf(reason) === 'failed' && settings.checkWaitedJobs && !hasWaited(dispatch, now);
    return wasNeverChecked || (isOverdue(dispatch, settings, now) && mustCheckJob(settings, dispatch, now));
  });
  if (wanted.length === 0) return decisions;

  let { left } = refilled(await ledger.read('rechecks', settings.environment, deadline), BUDGET, now);
  const chosen = wanted.filter((decision) => {
    const isDue = isDueWith(left, jobOf(decision), now);
    if (isDue) left -= 1;
    return isDue;
  });
  const candidateOf = ({ dispatch }: DispatchDecision) => dispatch as Candidate;
  const found = await mapConcurrently(chosen, (one) =>
    check(services, snapshot, jobOf(one), candidateOf(one), deadline),
  );
  const gone = chosen.filter((_, index) => !needsRunner(found[index]!.job));
  const { decided } = await planAgain(gone.map(candidateOf));

  return decisions.map((decision) => {
    if (!chosen.includes(decision)) return decision;
    const dropped = decided.find((one) => one.dispatch === decision.dispatch && !keepsMessage(one));
    return dropped ?? { ...decision, error: decision.error ?? found[chosen.indexOf(decision)]!.error, rechecked: true };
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
  await ledger.update('rechecks', environment, (budget) => afterSpending(budget, BUDGET, count, clock.now()), deadline);
}
