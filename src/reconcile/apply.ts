import { withHold, withJobHeld } from '../demand/holds.js';
import { needsRunner } from '../fleet/job.js';
import { afterSpending } from '../ledger/budget.js';
import {
  factsOf,
  runKey,
  withFacts,
  withLaunch,
  withLaterDispatch,
  type JobRecord,
  type Launch,
} from '../ledger/job-record.js';
import type { LedgerServices } from '../ledger/ledger.js';
import { recordFoundJob } from '../ledger/record-job.js';
import { dispatchAgain } from '../routing/dispatch-again.js';
import { groupBy, idsOf, mapConcurrently } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed } from '../runtime/failure.js';
import { isDispatch, type JobDecision } from './decision.js';
import { redeliver, type Redelivery } from './redeliver.js';
import { SCAN_BUDGET, type ScannedAccount } from './repair.js';
import type { Router } from './routes.js';

/** Everything that the reconciler writes. */
export interface Apply {
  redeliver(planned: Redelivery[], deadline: Deadline): Promise<Redelivery[]>;
  recordScans(scans: ScannedAccount[], router: Router, deadline: Deadline): Promise<unknown>;
  /** Sends the dispatches, and remembers what this run has learnt. `stored` is what the ledger had. */
  dispatch(decisions: JobDecision[], stored: Map<number, JobRecord>, deadline: Deadline): Promise<JobDecision[]>;
}

/** For a dry run: every decision stands as it was planned. */
export const SKIP_APPLY: Apply = {
  redeliver: async (planned) => planned,
  recordScans: async () => {},
  dispatch: async (decisions) => decisions,
};

export function createApply(services: LedgerServices<'app' | 'queues'>): Apply {
  const { ledger, clock } = services;

  async function recordScan(
    { account, jobs, startedAt, progress, requestsMade }: ScannedAccount,
    router: Router,
    deadline: Deadline,
  ) {
    const records = await ledger.readJobs(idsOf(jobs), deadline);
    // A job that was read while it waited for an approval may have been queued since.
    const isOutdated = (job: (typeof jobs)[number]) =>
      needsRunner(job) && (records.get(job.id)?.dispatchedAt ?? -Infinity) >= startedAt;
    const news = jobs.filter((job) => records.get(job.id)?.status !== job.status && !isOutdated(job));
    await mapConcurrently(news, (job) =>
      recordFoundJob(services, job, { ours: router(job).pools.length > 0 }, deadline),
    );
    if (requestsMade === 0) return;
    await ledger.update(
      'scan',
      account,
      (state) => ({
        ...(progress ?? state ?? { runs: [], roundStartedAt: 0 }),
        budget: afterSpending(state?.budget, SCAN_BUDGET, requestsMade, clock.now()),
      }),
      deadline,
    );
  }

  async function send(decision: JobDecision, deadline: Deadline): Promise<JobDecision> {
    if (!isDispatch(decision)) return decision;
    const sent = await attempt(dispatchAgain(services, decision.job, decision.pool, deadline));
    return failed(sent) ? { ...decision, reason: 'send-failed', error: sent.message } : decision;
  }

  function withDecision(record: JobRecord | undefined, decision: JobDecision, at: number): JobRecord {
    const { job, pool, hold } = decision;
    const isQueuedAnew = record?.dispatchedAt !== job.dispatchedAt;
    const known = record && isQueuedAnew ? record : withFacts(record ?? job, factsOf(job), at);
    const isNew = ({ instanceId }: Launch) => !known.launches.some((launch) => launch.instanceId === instanceId);
    const updated = { ...job.launches.filter(isNew).reduce(withLaunch, known), recheckedAt: job.recheckedAt };
    const held = hold ? withJobHeld(updated, hold) : updated;
    return isDispatch(decision) ? withLaterDispatch(held, pool.environment, at) : held;
  }

  function hasNews(decision: JobDecision, before: JobRecord | undefined): boolean {
    const { job, hold } = decision;
    const isChanged =
      before?.status !== job.status ||
      before.launches.at(-1)?.instanceId !== job.launches.at(-1)?.instanceId ||
      before.recheckedAt !== job.recheckedAt;
    return isChanged || isDispatch(decision) || (hold !== undefined && withJobHeld(job, hold) !== job);
  }

  return {
    redeliver: (planned, deadline) => redeliver(services, planned, deadline),
    recordScans: (scans, router, deadline) => mapConcurrently(scans, (scan) => recordScan(scan, router, deadline)),

    async dispatch(planned, stored, deadline) {
      // This is earlier than anything that scale-up can record of these dispatches.
      const at = clock.now();
      const decisions = await mapConcurrently(planned, (decision) => send(decision, deadline));
      const byRun = groupBy(
        decisions.filter(({ hold }) => hold),
        ({ job }) => runKey(job),
      );
      await mapConcurrently([...byRun], ([key, ofRun]) => {
        const heldAt = Math.max(...ofRun.map(({ hold }) => hold!.at));
        return ledger.update('held-run', key, (run) => withHold(run, heldAt), deadline);
      });
      await mapConcurrently(
        decisions.filter((one) => hasNews(one, stored.get(one.job.id))),
        async (one) =>
          needsRunner(one.job)
            ? ledger.updateJob(one.job.id, (record) => withDecision(record, one, at), deadline)
            : recordFoundJob(services, factsOf(one.job), { ours: true }, deadline),
      );
      return decisions;
    },
  };
}
