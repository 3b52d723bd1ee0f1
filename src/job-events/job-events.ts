// Takes GitHub's job events from the incumbent's EventBridge bus.
import { jobKey } from '../fleet/job.js';
import type { LedgerServices } from '../ledger/ledger.js';
import type { Decision, Report, ReportFormat } from '../report/decision.js';
import type { Deadline } from '../runtime/deadline.js';
import type { JobEventSettings } from '../settings/handlers.js';
import { parseJobEvent } from './payload.js';
import { recordJobEvent, type RecordReason } from './record.js';
import { waitMetric, type JobWait } from './wait-metric.js';

export interface BusEvent {
  source?: string;
  'detail-type'?: string;
  detail?: unknown;
}

type EventDecision = Decision<RecordReason | 'other-event' | 'malformed'>;

export const JOB_EVENT_REPORT: ReportFormat<EventDecision, EventDecision['reason']> = {
  describe: (decision) => decision,
};

export function createJobEvents(
  services: LedgerServices<'instances'>,
  settings: JobEventSettings,
): (event: BusEvent, deadline: Deadline) => Promise<Report<EventDecision, { reason: string }>> {
  const environments = settings.environments ?? [settings.environment];

  async function decide(busEvent: BusEvent, deadline: Deadline): Promise<EventDecision & { wait?: JobWait }> {
    if (busEvent?.source !== 'github' || busEvent['detail-type'] !== 'workflow_job') {
      return { reason: 'other-event', level: 'info', message: 'ignored an event that is not a GitHub workflow_job' };
    }
    const event = parseJobEvent(busEvent.detail);
    // This does not fail the invocation, because Lambda would only try the same event again.
    if ('problem' in event) return { reason: 'malformed', level: 'warn', message: event.problem };

    // The incumbent's webhook does the routing, so any job may be ours.
    const { reason, wait } = await recordJobEvent(services, { ...settings, environments, ours: true }, event, deadline);
    const job = jobKey(event.job);
    return {
      reason,
      level: 'info',
      message: `${job} ${event.action}: ${reason}`,
      job,
      details: { runnerName: event.job.runnerName },
      wait,
    };
  }

  return async (busEvent, deadline) => {
    const { wait, ...decision } = await decide(busEvent, deadline);
    return { decisions: [decision], otherMetrics: waitMetric(wait, settings), result: { reason: decision.reason } };
  };
}
