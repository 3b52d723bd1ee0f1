import { jobKey } from '../fleet/job.js';
import type { Services } from '../fleet/ports.js';
import type { Deadline } from '../runtime/deadline.js';
import type { JobEventSettings } from '../settings/handlers.js';
import { parseJobEvent } from './payload.js';
import { recordJobStart, type RecordReason } from './record.js';

/** An event from the incumbent's EventBridge bus. */
export interface BusEvent {
  source?: string;
  'detail-type'?: string;
  detail?: unknown;
}

export function createJobEvents(
  services: Services<'instances'>,
  settings: JobEventSettings,
): (event: BusEvent, deadline: Deadline) => Promise<{ reason: RecordReason | 'other-event' | 'malformed' }> {
  const { log } = services;
  const fleet = { environments: settings.environments ?? [settings.environment], dryRun: settings.dryRun };
  return async (busEvent, deadline) => {
    if (busEvent?.source !== 'github' || busEvent['detail-type'] !== 'workflow_job') {
      log.info('ignored an event that is not a GitHub workflow_job', { reason: 'other-event' });
      return { reason: 'other-event' };
    }
    const event = parseJobEvent(busEvent.detail);
    if ('problem' in event) {
      // Not thrown: Lambda would only try the same event again.
      log.warn(event.problem, { reason: 'malformed' });
      return { reason: 'malformed' };
    }
    const reason = await recordJobStart(services, fleet, event, deadline);
    const job = jobKey(event.job);
    log.info(`${job} ${event.action}: ${reason}`, { job, runnerName: event.runnerName, reason });
    return { reason };
  };
}
