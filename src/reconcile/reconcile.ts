// One run of the reconciler: it repairs the ledger, and sends a dispatch for each job that nothing else would serve.
import { jobKey, needsRunner } from '../fleet/job.js';
import { areAllScaleSets } from '../fleet/pools.js';
import { withFacts, type JobRecord } from '../ledger/job-record.js';
import type { LedgerServices } from '../ledger/ledger.js';
import { addTagEvidence, readWaitingJobs } from '../observe/sources.js';
import type { Decision, Report } from '../report/decision.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed } from '../runtime/failure.js';
import { RECONCILE_TIME } from '../runtime/time-budgets.js';
import type { ReconcileSettings } from '../settings/handlers.js';
import { allowListLoader, poolsLoader } from '../settings/load-pools.js';
import { rerunLostJobs } from '../spot-rerun/spot-rerun.js';
import { createApply, SKIP_APPLY } from './apply.js';
import { confirmAndPlan } from './confirm.js';
import { RECONCILE_REASONS, type JobDecision } from './decision.js';
import { listInstances, observe } from './observe.js';
import { describeRedelivery, findFailedDeliveries, type Redelivery } from './redeliver.js';
import { scanAccounts, type RepairContext, type ScannedAccount } from './repair.js';
import { routerFor, type Router } from './routes.js';

export function createReconcile(
  services: LedgerServices,
  settings: ReconcileSettings,
): (event: unknown, deadline: Deadline) => Promise<Report<JobDecision>> {
  const { clock, log } = services;
  const loadPools = poolsLoader(services, settings);
  const loadAllowList = allowListLoader(services, settings);
  const apply = settings.dryRun ? SKIP_APPLY : createApply(services);
  // Kept for the container's life. Forgetting it costs one request for each.
  const busyRepositories = new Set<string>();

  /** A deployment whose pools are all scale sets has no webhook, and so nothing to redeliver or to scan for. */
  async function hasWebhook(deadline: Deadline): Promise<boolean> {
    const pools = await attempt(loadPools(deadline));
    return failed(pools) || !areAllScaleSets(pools);
  }

  async function redeliverWebhooks(deadline: Deadline): Promise<{ redeliveries: Redelivery[]; unauthorized: number }> {
    const isWanted = settings.redeliverWebhooks && (await hasWebhook(deadline));
    const found = isWanted ? await attempt(findFailedDeliveries(services, deadline)) : undefined;
    if (failed(found)) log.warn('could not list the webhook deliveries', { error: found.message });
    if (!found || failed(found)) return { redeliveries: [], unauthorized: 0 };
    return { redeliveries: await apply.redeliver(found.planned, deadline), unauthorized: found.unauthorized };
  }

  /** The scan only repairs the ledger, so the run goes on without it, and fails afterwards. */
  async function repair(context: RepairContext, deadline: Deadline) {
    if (!(await hasWebhook(deadline))) return { jobs: [], failure: undefined };
    const scans = await attempt(scanAccounts(services, settings, context, RECONCILE_TIME.repair(deadline)));
    if (failed(scans)) return { jobs: [], failure: scans };
    await apply.recordScans(scans, context.router, deadline);
    for (const { account, failures } of scans.filter((scan) => scan.failures.length > 0)) {
      log.warn(`the scan of ${account} is incomplete`, {
        account,
        unread: failures.length,
        error: failures[0]!.message,
      });
    }
    const failure = scans.some(({ hasRead }) => hasRead) ? undefined : scans.flatMap(({ failures }) => failures)[0];
    return { jobs: scans.flatMap(({ jobs }) => jobs), failure };
  }

  async function reconcile(deadline: Deadline) {
    const [pools, allowList] = await Promise.all([loadPools(deadline), loadAllowList(deadline)]);
    const router = routerFor(pools, allowList);
    const instances = await listInstances(services, pools, RECONCILE_TIME.listInstances(deadline));
    const scanned = await repair({ instances, router, allowList, busyRepositories }, deadline);

    const observeBy = RECONCILE_TIME.observe(deadline);
    const stored = new Map((await readWaitingJobs(services, observeBy)).map((job) => [job.id, job]));
    const known = withScannedJobs(stored, scanned.jobs, clock.now());
    addTagEvidence(known, instances, clock.now());
    const byPool = await observe(services, settings, { jobs: [...known.values()], pools, router }, observeBy);
    const planned = await confirmAndPlan(services, settings, byPool, RECONCILE_TIME.confirm(deadline));
    const decisions = await apply.dispatch(planned, stored, deadline);
    const reruns = settings.spotRerun
      ? await rerunLostJobs(services, settings, { instances, allowList }, deadline)
      : undefined;
    return { decisions, refusals: refusalsOf(scanned.jobs, router), scanFailure: scanned.failure, reruns };
  }

  return async (_event, deadline) => {
    const { redeliveries, unauthorized } = await redeliverWebhooks(RECONCILE_TIME.redeliver(deadline));
    const result = await attempt(reconcile(deadline));
    const { decisions, refusals, scanFailure, reruns } = failed(result)
      ? { decisions: [], refusals: [], scanFailure: result, reruns: undefined }
      : result;
    return {
      decisions,
      sideDecisions: [...redeliveries.map(describeRedelivery), ...refusals, ...(reruns ?? [])],
      metrics: {
        WebhooksRedelivered: redeliveries.filter((one) => one.result === 'requested').length,
        WebhooksUnauthorized: unauthorized,
        ...(reruns && { JobsRerun: reruns.filter(({ reason }) => reason === 'rerun-requested').length }),
      },
      failure: scanFailure ? `could not look for queued jobs: ${scanFailure.message}` : failureOfAll(decisions),
    };
  };
}

/** Adds the waiting jobs that the scan found and the ledger does not have, as after a dry run or a failed write. */
function withScannedJobs(
  stored: Map<number, JobRecord>,
  jobs: ScannedAccount['jobs'],
  now: number,
): Map<number, JobRecord> {
  const missing = jobs.filter((job) => needsRunner(job) && !stored.has(job.id));
  return new Map([...stored, ...missing.map((job) => [job.id, withFacts(undefined, job, now)] as const)]);
}

/** A job that matches no pool is meant for other runners, but these will wait for ours in vain. */
function refusalsOf(jobs: ScannedAccount['jobs'], router: Router): Decision[] {
  return jobs.filter(needsRunner).flatMap((job): Decision[] => {
    const { reason, detail } = router(job).refusal ?? {};
    if (reason !== 'invalid-label' && reason !== 'dynamic-labels-refused') return [];
    return [{ reason, level: 'warn', message: `refused ${jobKey(job)}: ${detail}`, job: jobKey(job) }];
  });
}

function failureOfAll(decisions: JobDecision[]): string | undefined {
  const allFailed = decisions.length > 0 && decisions.every(({ reason }) => RECONCILE_REASONS[reason][0] === 'failed');
  return allFailed ? `could not serve any queued job: ${decisions[0]!.error}` : undefined;
}
