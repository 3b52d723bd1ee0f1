import { jobKey } from '../fleet/job.js';
import type { ReportFormat } from '../report/decision.js';
import type { RerunReason } from '../spot-rerun/plan.js';
import { RECONCILE_CATEGORIES, RECONCILE_REASONS, type JobDecision } from './decision.js';

type SideReason = 'delivery-failed' | 'invalid-label' | 'dynamic-labels-refused' | RerunReason;

export const RECONCILE_REPORT: ReportFormat<JobDecision, JobDecision['reason'] | SideReason> = {
  census: { noun: 'queued job(s)', metricPrefix: 'Reconcile', categories: RECONCILE_CATEGORIES },
  describe({ job, pool, reason, instanceId, attempt, error }, applied) {
    const [planned, meaning] = RECONCILE_REASONS[reason];
    const category = planned === 'dispatched' && !applied ? 'would-dispatch' : planned;
    return {
      reason,
      category,
      level: category === 'failed' ? 'warn' : 'info',
      message: `${category} ${jobKey(job)}: ${meaning}`,
      job: jobKey(job),
      error,
      details: { pool: pool.key, attempt, countedOn: instanceId },
    };
  },
};
