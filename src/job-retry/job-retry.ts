// Forwards a delayed retry message to the build queue, if its job still has no runner.
import { parseDispatch, type QueueEvent, type QueueRecord } from '../fleet/dispatch.js';
import { jobKey } from '../fleet/job.js';
import type { Services } from '../fleet/ports.js';
import { readJobState, type JobState } from '../observe/job-state.js';
import type { Report, ReportFormat } from '../report/decision.js';
import { mapConcurrently } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed } from '../runtime/failure.js';
import { JOB_RETRY_TIME } from '../runtime/time-budgets.js';
import type { JobRetrySettings } from '../settings/handlers.js';

export interface RetryDecision {
  record: QueueRecord;
  category: 'forwarded' | 'dropped' | 'invalid' | 'failed';
  reason: JobState['reason'] | 'malformed' | 'send-failed';
  job?: string;
  retryCounter?: number;
  error?: string;
}

export const JOB_RETRY_REPORT: ReportFormat<RetryDecision, RetryDecision['reason']> = {
  census: {
    noun: 'retry message(s)',
    metricPrefix: 'JobRetry',
    categories: ['forwarded', 'would-forward', 'dropped', 'invalid', 'failed'],
  },
  describe({ record: { messageId }, reason, job, error, ...decision }, applied) {
    const category = decision.category === 'forwarded' && !applied ? 'would-forward' : decision.category;
    const message = `${category} ${job ?? messageId}: ${reason}`;
    return { reason, category, level: error ? 'warn' : 'info', message, job, error, details: { messageId } };
  },
};

export function createJobRetry(
  services: Services<'jobs' | 'queues'>,
  settings: JobRetrySettings,
): (event: QueueEvent, deadline: Deadline) => Promise<Report<RetryDecision>> {
  async function decide(record: QueueRecord, deadline: Deadline): Promise<RetryDecision> {
    const dispatch = parseDispatch(record, services.clock.now());
    if ('problem' in dispatch) return { record, category: 'invalid', reason: 'malformed', error: dispatch.problem };
    const state = await readJobState(services, dispatch.job, deadline);
    return {
      record,
      category: state.reason === 'job-queued' || state.reason === 'job-unknown' ? 'forwarded' : 'dropped',
      reason: state.reason,
      job: jobKey(dispatch.job),
      retryCounter: dispatch.message.retryCounter,
      error: 'error' in state ? state.error : undefined,
    };
  }

  async function apply(decision: RetryDecision, deadline: Deadline): Promise<RetryDecision> {
    if (decision.category !== 'forwarded') return decision;
    const sent = await attempt(services.queues.send(settings.buildQueueUrl, decision.record.body, undefined, deadline));
    return failed(sent) ? { ...decision, category: 'failed', reason: 'send-failed', error: sent.message } : decision;
  }

  const retryMetric = ({ retryCounter = 0 }: RetryDecision) => ({
    counts: { RetryJob: 1 },
    dimensions: { Environment: settings.environment, RetryCount: String(retryCounter) },
  });

  // The stock mapping has no partial failures, so only a failed invocation keeps a message.
  return async (event, deadline) => {
    const lookUpBy = JOB_RETRY_TIME.lookUp(deadline);
    const decisions = await mapConcurrently(event.Records, async (record) => {
      const planned = await decide(record, lookUpBy);
      return settings.dryRun ? planned : apply(planned, deadline);
    });
    const forwarded = decisions.filter(({ category }) => category === 'forwarded');
    if (settings.dryRun && forwarded.length > 0)
      return { decisions, failure: 'DRY_RUN is on, so the batch is left on the queue' };

    const unsent = decisions.filter(({ category }) => category === 'failed').length;
    return {
      decisions,
      otherMetrics: settings.retryMetric || settings.metrics ? forwarded.map(retryMetric) : [],
      failure: unsent > 0 ? `${unsent} retry message(s) could not be forwarded` : undefined,
    };
  };
}
