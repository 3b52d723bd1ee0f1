import { parseDispatch, type QueueEvent, type QueueRecord } from '../fleet/dispatch.js';
import { jobKey } from '../fleet/job.js';
import type { Services } from '../fleet/ports.js';
import { reportCensus, type Census } from '../runtime/census.js';
import { mapConcurrently } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed } from '../runtime/failure.js';
import { readJobState } from '../fleet/job-state.js';
import type { JobRetrySettings } from '../settings/handlers.js';

const CATEGORIES = ['forwarded', 'would-forward', 'dropped', 'invalid', 'failed'] as const;
type Category = (typeof CATEGORIES)[number];

export const RETRY_CENSUS = { noun: 'retry message(s)', metricPrefix: 'JobRetry', categories: CATEGORIES };

interface RetryOutcome {
  category: Category;
  reason: string;
  job?: string;
  error?: string;
}

export interface RetryReport {
  census: Census<Category>;
  /** The stock mapping has no partial failures, so only a failed invocation keeps a message. */
  failure?: string;
}

export function createJobRetry(
  services: Services<'jobs' | 'queues'>,
  settings: JobRetrySettings,
): (event: QueueEvent, deadline: Deadline) => Promise<RetryReport> {
  const { clock, log, metrics, queues } = services;

  async function check(record: QueueRecord, lookUpDeadline: Deadline, deadline: Deadline): Promise<RetryOutcome> {
    const dispatch = parseDispatch(record, clock.now());
    if ('problem' in dispatch) return { category: 'invalid', reason: 'malformed', error: dispatch.problem };
    const state = await readJobState(services, dispatch.job, lookUpDeadline);
    const facts = {
      job: jobKey(dispatch.job),
      reason: state.reason,
      error: 'error' in state ? state.error : undefined,
    };
    if (state.reason !== 'job-queued' && state.reason !== 'job-unknown') return { category: 'dropped', ...facts };
    if (settings.dryRun) return { category: 'would-forward', ...facts };

    const sent = await attempt(queues.send(settings.buildQueueUrl, record.body, undefined, deadline));
    if (failed(sent)) return { category: 'failed', ...facts, reason: 'send-failed', error: sent.message };
    if (settings.retryMetric || settings.metrics) {
      metrics.publish(
        { RetryJob: 1 },
        { Environment: settings.environment, RetryCount: String(dispatch.message.retryCounter ?? 0) },
      );
    }
    return { category: 'forwarded', ...facts };
  }

  return async (event, deadline) => {
    const lookUpDeadline = deadline.share(1 / 2);
    const categories = await mapConcurrently(event.Records, async (record) => {
      const { category, ...fields } = await check(record, lookUpDeadline, deadline);
      const { messageId } = record;
      log[fields.error ? 'warn' : 'info'](`${category} ${fields.job ?? messageId}: ${fields.reason}`, {
        messageId,
        ...fields,
      });
      return category;
    });
    const census = reportCensus(services, settings, RETRY_CENSUS, categories);
    if (census['would-forward'] > 0) return { census, failure: 'DRY_RUN is on, so the batch is left on the queue' };
    return {
      census,
      failure: census.failed > 0 ? `${census.failed} retry message(s) could not be forwarded` : undefined,
    };
  };
}
