import { needsRunner } from '../fleet/job.js';
import { refilled } from '../ledger/budget.js';
import { withFacts, withLaunch, type JobRecord } from '../ledger/job-record.js';
import type { LedgerServices } from '../ledger/ledger.js';
import { recordJob } from '../ledger/record-job.js';
import type { HeldRunRecord } from '../ledger/records.js';
import { routedMessage } from '../routing/route.js';
import { groupBy, mapConcurrently } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed } from '../runtime/failure.js';
import { toIsoTime } from '../runtime/iso-time.js';
import type { JobDecision } from './decision.js';
import { runKey } from './plan.js';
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

const isRelease = ({ reason }: JobDecision) => reason === 'turn-came' || reason === 'hold-probe';

export function createApply(services: LedgerServices<'app' | 'queues'>): Apply {
  const { ledger, queues, clock } = services;

  async function recordScan(
    { account, jobs, progress, requestsMade }: ScannedAccount,
    router: Router,
    deadline: Deadline,
  ) {
    const records = await ledger.readJobs(
      jobs.map(({ id }) => id),
      deadline,
    );
    const news = jobs.filter(({ id, status }) => records.get(id)?.status !== status);
    await mapConcurrently(news, (job) => recordJob(services, job, { ours: router(job).pools.length > 0 }, deadline));
    if (requestsMade === 0) return;
    await ledger.update(
      'scan',
      account,
      (state) => {
        const { left, at } = refilled(state?.budget, SCAN_BUDGET, clock.now());
        return { ...(progress ?? state ?? { runs: [], roundStartedAt: 0 }), budget: { left: left - requestsMade, at } };
      },
      deadline,
    );
  }

  async function send(decision: JobDecision, deadline: Deadline): Promise<JobDecision> {
    const { job, dispatch } = decision;
    if (!dispatch) return decision;
    const message = {
      ...routedMessage(job, job.ownerType ?? 'Organization', dispatch.pool),
      reconcileAttempt: dispatch.attempt,
      firstSeenAt: toIsoTime(job.createdAt),
    };
    const sent = await attempt(queues.send(dispatch.pool.queueUrl, JSON.stringify(message), undefined, deadline));
    return failed(sent) ? { ...decision, reason: 'send-failed', error: sent.message } : decision;
  }

  function withDecision(record: JobRecord | undefined, decision: JobDecision, at: number): JobRecord {
    const { job, dispatch, newHold, reason } = decision;
    const { repository, id, status, runId, runnerName, startedAt, completedAt, conclusion, recheckedAt } = job;
    const facts = { repository, id, status, runId, runnerName, startedAt, completedAt, conclusion };
    const next = { ...job.launches.reduce(withLaunch, withFacts(record ?? job, facts, at)), recheckedAt };
    if (newHold) next.held = newHold;
    if (!dispatch || reason === 'send-failed') return next;
    const reconciledAt = [...new Set([...(next.reconciledAt ?? []), at])];
    return {
      ...next,
      reconciledAt,
      environment: dispatch.pool.environment,
      ...(isRelease(decision) ? { releasedAt: at } : { held: undefined }),
    };
  }

  function withReleases(run: HeldRunRecord | undefined, decisions: JobDecision[], at: number): HeldRunRecord {
    // A hold can date from before this run, and the job's turn may have come unseen since then.
    const since = Math.min(at, ...decisions.flatMap(({ newHold }) => newHold?.at ?? []));
    const known = run ?? { since, endedJobIds: [], servedJobIds: [], probes: 0, lastReleaseAt: since };
    if (!decisions.some(isRelease) || known.lastReleaseAt === at) return known;
    return {
      ...known,
      servedJobIds: [...new Set([...known.servedJobIds, ...decisions.flatMap(({ afterJobId }) => afterJobId ?? [])])],
      probes: known.probes + Number(decisions.some(({ reason }) => reason === 'hold-probe')),
      lastReleaseAt: at,
    };
  }

  return {
    redeliver: (planned, deadline) => redeliver(services, planned, deadline),
    recordScans: (scans, router, deadline) => mapConcurrently(scans, (scan) => recordScan(scan, router, deadline)),

    async dispatch(planned, stored, deadline) {
      // This is earlier than anything that scale-up can record of these dispatches.
      const at = clock.now();
      const decisions = await mapConcurrently(planned, (decision) => send(decision, deadline));
      const hasNews = ({ job, dispatch, newHold }: JobDecision) => {
        const before = stored.get(job.id);
        const isChanged =
          before?.status !== job.status ||
          before.launches.length !== job.launches.length ||
          before.recheckedAt !== job.recheckedAt;
        return dispatch || newHold || isChanged || !needsRunner(job);
      };
      const byRun = groupBy(
        decisions.filter((one) => one.newHold || isRelease(one)),
        runKey,
      );
      await Promise.all([
        mapConcurrently(decisions.filter(hasNews), (one) =>
          ledger.updateJob(one.job.id, (record) => withDecision(record, one, at), deadline),
        ),
        mapConcurrently([...byRun], ([key, ofRun]) =>
          ledger.update('held-run', key, (run) => withReleases(run, ofRun, at), deadline),
        ),
      ]);
      return decisions;
    },
  };
}
