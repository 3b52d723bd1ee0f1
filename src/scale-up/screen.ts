import { dispatchKey, parseDispatch, type Dispatch, type QueueRecord } from '../fleet/dispatch.js';
import { ownerFor, type Owner } from '../fleet/owner.js';
import type { Customisation } from '../routing/customisation.js';
import type { ScaleUpSettings } from '../settings/handlers.js';
import { readLabels } from './labels.js';
import { outcomeOf, type DispatchOutcome } from './outcome.js';

export interface Applicant extends Dispatch {
  owner: Owner;
  customisation: Customisation;
  /** Launches that this job's chain of messages has made so far. */
  launches: number;
}

/** Settles what needs no call, and returns the rest oldest first. */
export function screen(
  records: QueueRecord[],
  settings: ScaleUpSettings,
  now: number,
): { applicants: Applicant[]; settled: DispatchOutcome[] } {
  const settled: DispatchOutcome[] = [];
  const readable: Dispatch[] = [];
  for (const record of records) {
    const dispatch = parseDispatch(record, now);
    if ('problem' in dispatch)
      settled.push({ messageId: record.messageId, reason: 'malformed', error: dispatch.problem });
    else readable.push(dispatch);
  }

  const applicants = new Map<string, Applicant>();
  for (const dispatch of readable.sort((a, b) => a.firstSeenAt - b.firstSeenAt)) {
    const key = dispatchKey(dispatch.message);
    const result = applicants.has(key) ? outcomeOf(dispatch, 'duplicate') : toApplicant(dispatch, settings);
    if ('reason' in result) settled.push(result);
    else applicants.set(key, result);
  }
  return { applicants: [...applicants.values()], settled };
}

function toApplicant(dispatch: Dispatch, settings: ScaleUpSettings): Applicant | DispatchOutcome {
  const { message, job } = dispatch;
  const { eventType = 'workflow_job', retryCounter = -1 } = message;
  if (settings.ephemeral && eventType !== 'workflow_job') return outcomeOf(dispatch, 'unsupported-event');
  if (settings.organizationRunners && message.repoOwnerType === 'User') return outcomeOf(dispatch, 'user-repository');

  const customisation = readLabels(message.labels ?? [], message, settings);
  if ('problem' in customisation) return outcomeOf(dispatch, 'invalid-label', { error: customisation.problem });

  // The incumbent's retries carry no count, and its counter also rose without a launch, so one is always left.
  const launches = message.launches ?? Math.min(retryCounter + 1, settings.maxLaunchesPerJob - 1);
  if (launches >= settings.maxLaunchesPerJob) return outcomeOf(dispatch, 'launch-cap');

  const owner = { installationId: job.installationId, ...ownerFor(job.repository, settings.organizationRunners) };
  return { owner, customisation, launches, ...dispatch };
}
