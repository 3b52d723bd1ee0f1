import { jobKey } from '../fleet/job.js';
import type { LauncherReason } from '../launch/result.js';
import type { Decision, ReportFormat } from '../report/decision.js';
import { SECOND_MS } from '../runtime/clock.js';
import {
  categoryOf,
  DISPATCH_CATEGORIES,
  DISPATCH_REASONS,
  type DispatchDecision,
  type DispatchReason,
} from './decision.js';

/** Besides failures, these need somebody to act. */
const WARNED_OF: DispatchReason[] = ['launch-cap', 'launch-limit', 'repository-not-in-group', 'set-count-doubted'];

export const SCALE_UP_REPORT: ReportFormat<DispatchDecision, DispatchReason | LauncherReason> = {
  census: { noun: 'dispatch(es)', metricPrefix: 'ScaleUp', categories: DISPATCH_CATEGORIES },
  describe,
};

function describe(decision: DispatchDecision, applied: boolean): Decision<DispatchReason> {
  const { messageId, dispatch, scaleSet, reason, standsFor, instanceId, waitedMs, error } = decision;
  const isLaunch = categoryOf(reason) === 'launched';
  const category = isLaunch && !applied ? 'would-launch' : categoryOf(reason);
  const job = dispatch && jobKey(dispatch.job);
  const target = isLaunch ? (standsFor ?? dispatch?.job) : undefined;
  const subject = (target ? `for ${jobKey(target)}` : job) ?? scaleSet ?? messageId;
  const worrying = error !== undefined || category === 'invalid' || category === 'failed' || WARNED_OF.includes(reason);
  return {
    reason,
    category,
    level: worrying ? 'warn' : 'info',
    message: `${category} ${subject}: ${DISPATCH_REASONS[reason][1]}`,
    instanceId,
    job,
    error,
    details: {
      messageId,
      scaleSet,
      launchedFor: target && jobKey(target),
      standsFor: standsFor && jobKey(standsFor),
      waitedSeconds: waitedMs && Math.round(waitedMs / SECOND_MS),
    },
  };
}
