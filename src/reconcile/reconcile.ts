import { jobKey } from '../fleet/job.js';
import type { Services } from '../fleet/ports.js';
import { routedMessage } from '../routing/route.js';
import { reportCensus, type Census } from '../runtime/census.js';
import { mapConcurrently } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed } from '../runtime/failure.js';
import { readJobState } from '../fleet/job-state.js';
import type { ReconcileSettings } from '../settings/handlers.js';
import { allowListLoader, poolsLoader } from '../settings/load-pools.js';
import { findQueuedJobs } from './demand.js';
import { plan } from './plan.js';
import { redeliverWebhooks } from './redeliver.js';
import { readSupply } from './supply.js';
import { RECONCILE_CATEGORIES, RECONCILE_REASONS, type JobVerdict, type ReconcileCategory } from './verdict.js';

export const RECONCILE_CENSUS = { noun: 'queued job(s)', metricPrefix: 'Reconcile', categories: RECONCILE_CATEGORIES };

export interface ReconcileReport {
  outcomes: JobVerdict[];
  census: Census<ReconcileCategory>;
  failure?: string;
}

export function createReconcile(
  services: Services,
  settings: ReconcileSettings,
): (deadline: Deadline) => Promise<ReconcileReport> {
  const { clock, log, queues } = services;
  const loadPools = poolsLoader(services, settings);
  const loadAllowList = allowListLoader(services, settings);

  async function apply(verdict: JobVerdict, confirmBy: Deadline, deadline: Deadline): Promise<JobVerdict> {
    const { job, ownerType, dispatch } = verdict;
    if (!dispatch) return verdict;
    const { reason } = await readJobState(services, job, confirmBy);
    if (reason !== 'job-queued' && reason !== 'job-unknown')
      return { ...verdict, reason: 'no-longer-queued', dispatch: undefined };
    if (settings.dryRun) return verdict;
    const { queueUrl } = dispatch.pool;
    const body = JSON.stringify({
      ...routedMessage(job, ownerType, dispatch.pool),
      reconcileAttempt: dispatch.attempt,
    });
    const sent = await attempt(queues.send(queueUrl, body, undefined, deadline));
    return failed(sent) ? { ...verdict, reason: 'send-failed', error: sent.message } : verdict;
  }

  async function dispatchStranded(redelivered: number, deadline: Deadline): Promise<JobVerdict[]> {
    const { jobs: queued, failure } = await findQueuedJobs(
      services,
      { ...settings, repositoryAllowList: await loadAllowList(deadline) },
      await loadPools(deadline),
      deadline.share(1 / 2),
    );
    if (failure) throw failure;
    const supply = await readSupply(services, queued, deadline.share(1 / 2));
    const confirmBy = deadline.share(1 / 2);
    return mapConcurrently(plan({ queued, supply, redelivered, now: clock.now() }, settings), (verdict) =>
      apply(verdict, confirmBy, deadline),
    );
  }

  function report(outcomes: JobVerdict[], redelivered: number): Census<ReconcileCategory> {
    const categories = outcomes.map(({ job, reason, dispatch, error }) => {
      const [planned, meaning] = RECONCILE_REASONS[reason];
      const category = settings.dryRun && planned === 'dispatched' ? 'would-dispatch' : planned;
      const fields = { job: jobKey(job), reason, pool: dispatch?.pool.key, attempt: dispatch?.attempt, error };
      log[category === 'failed' ? 'warn' : 'info'](`${category} ${fields.job}: ${meaning}`, fields);
      return category;
    });
    return reportCensus(services, settings, RECONCILE_CENSUS, categories, {
      WebhooksRedelivered: settings.dryRun ? 0 : redelivered,
    });
  }

  return async (deadline) => {
    const resent = settings.redeliverWebhooks
      ? await attempt(redeliverWebhooks(services, settings.dryRun, deadline.share(1 / 5)))
      : [];
    if (failed(resent)) log.warn('could not list the webhook deliveries', { error: resent.message });
    const deliveries = failed(resent) ? [] : resent;

    const result = await attempt(
      dispatchStranded(deliveries.filter(({ action }) => action === 'queued').length, deadline),
    );
    const outcomes = failed(result) ? [] : result;
    const census = report(outcomes, deliveries.length);
    if (failed(result)) return { outcomes, census, failure: `could not look for queued jobs: ${result.message}` };
    const allFailed = census.failed > 0 && census.failed === census.evaluated;
    return {
      outcomes,
      census,
      failure: allFailed ? `could not serve any queued job: ${outcomes[0]!.error}` : undefined,
    };
  };
}
