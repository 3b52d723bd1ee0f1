// The ledger may have missed a job's start or end, so a job is looked up before it is dispatched.
import { accountOf } from '../fleet/owner.js';
import type { LedgerServices } from '../ledger/ledger.js';
import { checkJob } from '../observe/job-state.js';
import { hasQuota, reserveForRechecks } from '../observe/quota.js';
import { MINUTE_MS } from '../runtime/clock.js';
import { mapConcurrently } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import { failed } from '../runtime/failure.js';
import type { ReconcileSettings } from '../settings/handlers.js';
import { isDispatch, type JobDecision } from './decision.js';
import type { PoolJobs } from './observe.js';
import { plan } from './plan.js';

const MAX_ROUNDS = 4;
/** A job that waits for an approval, or has had all its launches, is looked up this often, and a few at a time. */
const RECHECK_INTERVAL_MS = 30 * MINUTE_MS;
const RECHECKS_PER_RUN = 5;

/** Plans again after each round of look-ups, because a job that is gone frees what it was counted against. */
export async function confirmAndPlan(
  services: LedgerServices<'jobs'>,
  settings: ReconcileSettings,
  byPool: PoolJobs[],
  deadline: Deadline,
): Promise<JobDecision[]> {
  const now = services.clock.now();
  const confirmed = new Set<number>();
  for (let round = 1; ; round++) {
    const decisions = byPool.flatMap((ofPool) => plan(ofPool, settings, now));
    const rechecks = round === 1 ? dueForRecheck(services, settings, decisions, now) : [];
    const due = [...decisions.filter((one) => isDispatch(one) && !confirmed.has(one.job.id)), ...rechecks];
    // Scale-up looks at every one of these dispatches again, so one that is sent unconfirmed costs no boot.
    if (due.length === 0 || round > MAX_ROUNDS) return decisions;

    await mapConcurrently(due, async (decision) => {
      const { job: found } = await checkJob(services, decision.job, deadline);
      const job = rechecks.includes(decision) ? { ...found, recheckedAt: now } : found;
      confirmed.add(job.id);
      const { jobs, snapshot } = byPool.find(({ pool }) => pool === decision.pool)!;
      jobs[jobs.findIndex(({ id }) => id === job.id)] = job;
      if (typeof snapshot === 'object' && !failed(snapshot) && snapshot.view.jobs.has(job.id))
        snapshot.view.jobs.set(job.id, job);
    });
  }
}

function dueForRecheck(
  services: LedgerServices<'jobs'>,
  settings: ReconcileSettings,
  decisions: JobDecision[],
  now: number,
) {
  const lastCheck = ({ job }: JobDecision) => job.recheckedAt ?? job.createdAt;
  return decisions
    .filter(
      (one) =>
        (one.reason === 'not-ready' || one.reason === 'launch-limit') && now - lastCheck(one) >= RECHECK_INTERVAL_MS,
    )
    .filter(({ job }) => hasQuota(services, accountOf(job.repository), reserveForRechecks(settings)))
    .sort((a, b) => lastCheck(a) - lastCheck(b))
    .slice(0, RECHECKS_PER_RUN);
}
