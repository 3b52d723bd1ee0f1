import type { Services } from '../fleet/ports.js';
import { routedMessage } from '../routing/route.js';
import type { Report } from '../report/decision.js';
import { RECONCILE_TIME } from '../runtime/time-budgets.js';
import { mapConcurrently } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed } from '../runtime/failure.js';
import { readJobState } from '../observe/job-state.js';
import type { ReconcileSettings } from '../settings/handlers.js';
import { allowListLoader, poolsLoader } from '../settings/load-pools.js';
import { findQueuedJobs } from './demand.js';
import { plan } from './plan.js';
import { describeRedelivery, findFailedDeliveries, redeliver } from './redeliver.js';
import { readSupply } from './supply.js';
import { RECONCILE_REASONS, type JobDecision } from './decision.js';

export function createReconcile(
  services: Services,
  settings: ReconcileSettings,
): (event: unknown, deadline: Deadline) => Promise<Report<JobDecision>> {
  const { clock, log, queues } = services;
  const loadPools = poolsLoader(services, settings);
  const loadAllowList = allowListLoader(services, settings);

  async function apply(decision: JobDecision, confirmBy: Deadline, deadline: Deadline): Promise<JobDecision> {
    const { job, ownerType, dispatch } = decision;
    if (!dispatch) return decision;
    const { reason } = await readJobState(services, job, confirmBy);
    if (reason !== 'job-queued' && reason !== 'job-unknown')
      return { ...decision, reason: 'no-longer-queued', dispatch: undefined };
    if (settings.dryRun) return decision;
    const { queueUrl } = dispatch.pool;
    const body = JSON.stringify({
      ...routedMessage(job, ownerType, dispatch.pool),
      reconcileAttempt: dispatch.attempt,
    });
    const sent = await attempt(queues.send(queueUrl, body, undefined, deadline));
    return failed(sent) ? { ...decision, reason: 'send-failed', error: sent.message } : decision;
  }

  async function dispatchStranded(redelivered: number, deadline: Deadline): Promise<JobDecision[]> {
    const { jobs: queued, failure } = await findQueuedJobs(
      services,
      { ...settings, repositoryAllowList: await loadAllowList(deadline) },
      await loadPools(deadline),
      deadline.share(1 / 2),
    );
    if (failure) throw failure;
    const supply = await readSupply(services, queued, deadline.share(1 / 2));
    const confirmBy = deadline.share(1 / 2);
    return mapConcurrently(plan({ queued, supply, redelivered, now: clock.now() }, settings), (decision) =>
      apply(decision, confirmBy, deadline),
    );
  }

  return async (_event, deadline) => {
    const redeliverBy = RECONCILE_TIME.redeliver(deadline);
    const found = settings.redeliverWebhooks ? await attempt(findFailedDeliveries(services, redeliverBy)) : [];
    if (failed(found)) log.warn('could not list the webhook deliveries', { error: found.message });
    const planned = failed(found) ? [] : found;
    const redeliveries = settings.dryRun ? planned : await redeliver(services, planned, redeliverBy);

    const queuedAgain = redeliveries.filter(({ delivery, result }) => delivery.action === 'queued' && !failed(result));
    const result = await attempt(dispatchStranded(queuedAgain.length, deadline));
    const decisions = failed(result) ? [] : result;
    const allFailed =
      decisions.length > 0 && decisions.every(({ reason }) => RECONCILE_REASONS[reason][0] === 'failed');
    return {
      decisions,
      sideDecisions: redeliveries.map(describeRedelivery),
      metrics: { WebhooksRedelivered: redeliveries.filter((one) => one.result === 'requested').length },
      failure: failed(result)
        ? `could not look for queued jobs: ${result.message}`
        : allFailed
          ? `could not serve any queued job: ${decisions[0]!.error}`
          : undefined,
    };
  };
}
