// The ledger may have missed a job's start or end, so a job is looked up before it is dispatched.
import { needsRunner } from '../fleet/job.js';
import { accountOf } from '../fleet/owner.js';
import { withFacts } from '../ledger/job-record.js';
import type { LedgerServices } from '../ledger/ledger.js';
import { reserveForRechecks } from '../observe/job-scan.js';
import { readJobState } from '../observe/job-state.js';
import { MINUTE_MS } from '../runtime/clock.js';
import { mapConcurrently } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import type { ReconcileSettings } from '../settings/handlers.js';
import type { JobDecision, WaitingJob } from './decision.js';
import { plan, type Snapshot } from './plan.js';

const MAX_ROUNDS = 4;
/** A job that waits for an approval, or has had all its launches, is looked up this often, and a few at a time. */
const RECHECK_INTERVAL_MS = 30 * MINUTE_MS;
const RECHECKS_PER_RUN = 5;

/** Plans again after each round of look-ups, because a job that is gone frees what it was counted against. */
export async function confirmAndPlan(
  services: LedgerServices<'jobs'>,
  settings: ReconcileSettings,
  snapshot: Snapshot,
  deadline: Deadline,
): Promise<JobDecision[]> {
  const now = services.clock.now();
  const waiting = new Map(snapshot.waiting.map((one) => [one.job.id, one]));
  const confirmed = new Set<number>();
  for (let round = 1; ; round++) {
    const decisions = plan({ ...snapshot, waiting: [...waiting.values()] }, settings, now);
    const rechecks = round === 1 ? dueForRecheck(services, settings, decisions, now) : [];
    const due = [...decisions.filter(({ dispatch, job }) => dispatch && !confirmed.has(job.id)), ...rechecks];
    // Scale-up looks at every one of these dispatches again, so one that is sent unconfirmed costs no boot.
    if (due.length === 0 || round > MAX_ROUNDS) return decisions;
    await mapConcurrently(due, async (decision) => {
      const { job, pools, paused } = decision;
      const current = await lookUp(services, job, deadline);
      confirmed.add(job.id);
      waiting.set(job.id, {
        pools,
        paused,
        job: rechecks.includes(decision) ? { ...current, recheckedAt: now } : current,
      });
    });
  }
}

function dueForRecheck(
  { jobs }: LedgerServices<'jobs'>,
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
    .filter(({ job }) => (jobs.remainingQuota(accountOf(job.repository)) ?? Infinity) > reserveForRechecks(settings))
    .sort((a, b) => lastCheck(a) - lastCheck(b))
    .slice(0, RECHECKS_PER_RUN);
}

/** A job that cannot be read stays as it was, so that it still gets its dispatch. */
async function lookUp(
  services: LedgerServices<'jobs'>,
  job: WaitingJob['job'],
  deadline: Deadline,
): Promise<WaitingJob['job']> {
  // The reconciler's own list can be out of date where a crash left a started job on it.
  const recorded = (await services.ledger.readJobs([job.id], deadline)).get(job.id);
  if (recorded && !needsRunner(recorded)) return { ...job, ...recorded, labels: job.labels };

  const state = await readJobState(services, job, deadline);
  if (state.reason === 'job-unknown') return job;
  const isGone = state.reason === 'job-missing' || state.reason === 'run-finished';
  const facts = isGone ? { ...job, status: 'completed' } : state.job;
  return { ...withFacts(job, facts, services.clock.now()), labels: job.labels };
}
