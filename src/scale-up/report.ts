import { jobKey } from '../fleet/job.js';
import { reportCensus, type Census } from '../runtime/census.js';
import { SECOND_MS } from '../runtime/clock.js';
import type { Runtime } from '../runtime/runtime.js';
import type { CommonSettings } from '../settings/handlers.js';
import {
  categoryOf,
  DISPATCH_CATEGORIES,
  DISPATCH_REASONS,
  type DispatchCategory,
  type DispatchDecision,
} from './decision.js';

export const DISPATCH_CENSUS = { noun: 'dispatch(es)', metricPrefix: 'ScaleUp', categories: DISPATCH_CATEGORIES };

export function reportBatch(
  runtime: Runtime,
  settings: CommonSettings,
  outcomes: DispatchDecision[],
): Census<DispatchCategory> {
  const categories = outcomes.map(({ messageId, dispatch, reason, target, instanceId, error }) => {
    const category = settings.dryRun && categoryOf(reason) === 'launched' ? 'would-launch' : categoryOf(reason);
    const job = dispatch && jobKey(dispatch.job);
    const subject = (categoryOf(reason) === 'launched' && target ? `for ${jobKey(target)}` : job) ?? messageId;
    const worrying =
      error !== undefined ||
      category === 'invalid' ||
      category === 'failed' ||
      reason === 'launch-cap' ||
      reason === 'repository-not-in-group';
    runtime.log[worrying ? 'warn' : 'info'](`${category} ${subject}: ${DISPATCH_REASONS[reason][1]}`, {
      messageId,
      job,
      reason,
      launchedFor: target && jobKey(target),
      instanceId,
      waitedSeconds: dispatch && Math.round((runtime.clock.now() - dispatch.firstSeenAt) / SECOND_MS),
      error,
    });
    return category;
  });
  return reportCensus(runtime, settings, DISPATCH_CENSUS, categories, {
    DispatchesOverdue: outcomes.filter(({ reason }) => reason === 'overdue').length,
  });
}
