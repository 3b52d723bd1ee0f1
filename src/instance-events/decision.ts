import type { InstanceEnd } from '../ledger/records.js';
import type { Decision, ReportFormat } from '../report/decision.js';

/** Reason code to meaning. The codes are promised for good. */
export const INSTANCE_EVENT_REASONS = {
  'interruption-warning': 'EC2 will take the spot instance back in two minutes',
  reclaimed: 'EC2 has taken the spot instance back',
  retired: 'its agent ended it, at the request of scale-down',
  'failed-boot': 'it ended before its runner had been of any use',
  ended: 'it ended for another reason',
  'still-running': 'EC2 does not show it as ended, so it is left to the sweep',
  'not-ours': 'the instance is in none of the environments',
  'other-event': 'the event is neither an interruption warning nor the end of an instance',
  malformed: 'the event names no instance',
} as const;

export type InstanceEventReason = keyof typeof INSTANCE_EVENT_REASONS;

export interface InstanceEventDecision {
  reason: InstanceEventReason;
  instanceId?: string;
  end?: InstanceEnd;
  /** The job that a reclaimed instance is running, or took along, as `owner/repository#id`. */
  job?: string;
}

const LEVELS: Partial<Record<InstanceEventReason, Decision['level']>> = {
  'interruption-warning': 'warn',
  reclaimed: 'warn',
  'failed-boot': 'warn',
  malformed: 'warn',
  'not-ours': 'debug',
  'other-event': 'debug',
};

export const INSTANCE_EVENT_REPORT: ReportFormat<
  InstanceEventDecision,
  InstanceEventReason | 'instance-terminated' | 'runner-lost'
> = {
  describe: ({ reason, instanceId, end, job }) => ({
    reason,
    level: LEVELS[reason] ?? 'info',
    message: `${instanceId ?? 'ignored'}: ${INSTANCE_EVENT_REASONS[reason]}${job ? `, with ${job} on it` : ''}`,
    instanceId,
    job,
    details: { endedBy: end?.by, cause: end?.reason },
  }),
};
