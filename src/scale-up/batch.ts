import { dispatchKey, isLaterDispatch, parseDispatch, type Dispatch, type QueueRecord } from '../fleet/dispatch.js';
import { ownerFor, type Owner } from '../fleet/owner.js';
import type { Customisation } from '../routing/customisation.js';
import { scaleSetFor } from '../routing/route.js';
import { SECOND_MS } from '../runtime/clock.js';
import type { ScaleUpSettings } from '../settings/handlers.js';
import { readLabels } from './labels.js';
import { decisionFor, type DispatchDecision } from './decision.js';

/** A dispatch that is older than this has waited. */
export const FRESH_MS = 120 * SECOND_MS;

/** A dispatch that is valid, and so may get an instance. */
export interface Candidate extends Dispatch {
  owner: Owner;
  customisation: Customisation;
  /** Launches that this job's chain of messages has made so far. */
  launches: number;
}

/** Reads an SQS batch. It decides what the messages alone can decide, and returns the rest oldest first. */
export function readBatch(
  records: QueueRecord[],
  settings: ScaleUpSettings,
  now: number,
): { candidates: Candidate[]; decisions: DispatchDecision[] } {
  const decisions: DispatchDecision[] = [];
  const readable: Dispatch[] = [];
  for (const record of records) {
    const dispatch = parseDispatch(record, now);
    if ('problem' in dispatch)
      decisions.push({ messageId: record.messageId, reason: 'malformed', error: dispatch.problem });
    else readable.push(dispatch);
  }

  const candidates = new Map<string, Candidate>();
  for (const dispatch of readable.sort((a, b) => a.firstSeenAt - b.firstSeenAt)) {
    const key = dispatchKey(dispatch.message);
    const result = candidates.has(key) ? decisionFor(dispatch, 'duplicate') : toCandidate(dispatch, settings);
    if ('reason' in result) decisions.push(result);
    else candidates.set(key, result);
  }
  return { candidates: [...candidates.values()], decisions };
}

function toCandidate(dispatch: Dispatch, settings: ScaleUpSettings): Candidate | DispatchDecision {
  const { message, job } = dispatch;
  const { eventType = 'workflow_job', retryCounter = -1 } = message;
  if (settings.ephemeral && eventType !== 'workflow_job') return decisionFor(dispatch, 'unsupported-event');
  if (settings.scope.type !== 'Repo' && message.repoOwnerType === 'User')
    return decisionFor(dispatch, 'user-repository');

  if (scaleSetFor(settings.pools ?? [], { repository: job.repository, labels: message.labels ?? [] }))
    return decisionFor(dispatch, 'scale-set-job');

  const customisation = readLabels(message.labels ?? [], message, settings);
  if ('problem' in customisation) return decisionFor(dispatch, 'invalid-label', { error: customisation.problem });

  // The incumbent's retries carry no count, and its counter also rose without a launch, so one is always left.
  const launches = message.launches ?? Math.min(retryCounter + 1, settings.maxLaunchesPerJob - 1);
  if (launches >= settings.maxLaunchesPerJob) return decisionFor(dispatch, 'launch-cap');

  const owner = ownerFor(job.repository, settings.scope);
  return { owner, customisation, launches, ...dispatch };
}

export const hasWaited = ({ redelivered, message, firstSeenAt }: Dispatch, now: number): boolean =>
  redelivered || isLaterDispatch(message) || now - firstSeenAt > FRESH_MS;

export const mustCheckJob = (settings: ScaleUpSettings, dispatch: Dispatch, now: number): boolean =>
  settings.checkEveryJob || (settings.checkWaitedJobs && hasWaited(dispatch, now));
