// The busy flag can be wrong for longer than any window, so before a removal the jobs API is asked as well.
import type { Instance } from '../fleet/instance.js';
import { jobKey, LONGEST_JOB_MS, PICK_UP_MS, type Job } from '../fleet/job.js';
import { hasAllLabels } from '../fleet/labels.js';
import { ownerKey } from '../fleet/owner.js';
import type { LedgerServices } from '../ledger/ledger.js';
import { MINUTE_MS } from '../runtime/clock.js';
import { groupBy, mapConcurrently, rotate } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import { failed, Failure } from '../runtime/failure.js';
import type { ScaleDownSettings } from '../settings/handlers.js';
import { withFailure, type InstanceDecision } from './decision.js';
import { readJobEvidence, type JobEvidence } from './job-evidence.js';
import { inLongWindow, needsCompleteScan } from './long-window.js';
import { hasOutlastedAnyJob } from './retirement.js';

/** A runner that has stayed idle this long while jobs arrive is in a group that those jobs may not use. */
const LONGEST_WAIT_FOR_A_JOB_MS = 15 * MINUTE_MS;

/** It is hung, or has refused to retire. Either way it claims a job, and only the jobs API can disprove that. */
const claimsJob = ({ reason, overruled }: InstanceDecision) => reason === 'hung' || overruled === true;

/** A warned instance has no time to spare, and a runner that has never connected has no job to find. */
const isWarnedWhileBooting = ({ reason, reading: { runners } }: InstanceDecision) =>
  reason === 'spot-warned' && runners.length > 0 && runners.every(({ neverConnected }) => neverConnected);

const needsCheck = (candidate: InstanceDecision, { jobCheck }: ScaleDownSettings) =>
  claimsJob(candidate) || (jobCheck && !isWarnedWhileBooting(candidate));

export interface CheckOptions {
  /** Job events place jobs on these instances, so a scan of a very large organisation would add little. */
  hasJobEvents?: boolean;
  /** Gets each owner's decisions as soon as they are made, because the evidence goes stale while a slower owner is read. */
  onChecked?: (decisions: InstanceDecision[]) => void;
}

/** Reads the evidence for each owner's candidates, and decides about them again. */
export async function checkJobs(
  services: LedgerServices<'app' | 'jobs' | 'runners'>,
  settings: ScaleDownSettings,
  candidates: InstanceDecision[],
  deadline: Deadline,
  { hasJobEvents = false, onChecked = () => {} }: CheckOptions = {},
): Promise<InstanceDecision[]> {
  const unchecked = candidates
    .filter((candidate) => !needsCheck(candidate, settings))
    .map((candidate): InstanceDecision => ({ ...candidate, jobCheck: 'off' }));
  onChecked(unchecked);

  const toCheck = candidates.filter((candidate) => needsCheck(candidate, settings));
  const byOwner = groupBy(toCheck, ({ instance }) => ownerKey(instance.owner!));
  const checked = await mapConcurrently(rotate([...byOwner.values()], services.random), async (ofOwner) => {
    const question = {
      owner: ofOwner[0].instance.owner!,
      instances: ofOwner.map(({ instance }) => instance),
      hasJobEvents,
      mustBeComplete: ofOwner.every((candidate) => needsCompleteScan(candidate, services.clock.now())),
    };
    const evidence = await readJobEvidence(services, settings, question, deadline);
    const decisions = ofOwner.map((candidate) => weighJobEvidence(candidate, evidence, services.clock.now()));
    onChecked(decisions);
    return decisions;
  });
  return [...unchecked, ...checked.flat()];
}

/** Lets a removal stand, or replaces it with the reason to keep the instance. */
export function weighJobEvidence(candidate: InstanceDecision, evidence: JobEvidence, now: number): InstanceDecision {
  const found = jobOrDoubt(candidate.instance, evidence, now);
  if (failed(found)) return withFailure(candidate, 'job-check-failed', found);
  if (found) return { ...candidate, reason: 'job-running', job: jobKey(found), removableAt: undefined };
  if (evidence.scan?.tooLarge && needsCompleteScan(candidate, now)) return inLongWindow(candidate, now);
  if (isAboutToGetAJob(candidate, evidence.scan?.queued ?? [], now)) return { ...candidate, reason: 'job-arriving' };
  if (!evidence.scan?.tooLarge) return { ...candidate, jobCheck: 'no-job' };
  if (mayGoAfterIncompleteScan(candidate, now)) return { ...candidate, jobCheck: 'window-alone' };
  const doubt = new Failure('rejected', 'it claims to be working, has no job event, and the scan cannot be complete');
  return withFailure(candidate, 'job-check-failed', doubt);
}

/** The job that runs on the instance, or the reason why one cannot be ruled out. */
function jobOrDoubt(instance: Instance, { knownJobs, scan }: JobEvidence, now: number): Job | Failure | undefined {
  const launchedFor = now - instance.launchedAt < LONGEST_JOB_MS ? instance.launchedFor : undefined;
  const outOfSight = launchedFor && scan?.hidden.get(launchedFor.repository);
  return knownJobs.get(instance.id) ?? scan?.running.get(instance.id) ?? scan?.failure ?? outOfSight;
}

/** A job that has just been queued could start between this check and the DELETE, with the flag still false. */
function isAboutToGetAJob(candidate: InstanceDecision, queued: Job[], now: number): boolean {
  const { reason, instance, reading, removableAt = Infinity } = candidate;
  // A warned runner must go all the sooner, because that job would be lost with it.
  if (reason === 'spot-warned' || now - removableAt >= LONGEST_WAIT_FOR_A_JOB_MS) return false;
  const arriving = queued.filter((job) => now - job.createdAt < PICK_UP_MS);
  return reading.runners.some(({ online, labels }) => {
    // GitHub lists a scale set's runner with no labels. Then its instance's tag says, and without that it could take any job.
    const offered = labels.length > 0 ? labels : instance.runnerLabels;
    return online && arriving.some((job) => !offered || hasAllLabels(offered, job.labels));
  });
}

/**
 * Without a complete scan, an instance that claims a job may go only if events show its jobs (the check has found them
 * ended), or if more time has passed than any job can take.
 */
function mayGoAfterIncompleteScan(candidate: InstanceDecision, now: number): boolean {
  const { instance, since = Infinity } = candidate;
  if (!claimsJob(candidate) || instance.startedJobs.length > 0) return true;
  return now - since >= LONGEST_JOB_MS || hasOutlastedAnyJob(instance, now);
}
