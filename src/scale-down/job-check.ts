// The busy flag can be wrong for longer than any window, so before a removal the jobs API is asked as well.
import type { Instance } from '../fleet/instance.js';
import { jobKey, LONGEST_JOB_MS, type Job } from '../fleet/job.js';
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

/** GitHub gives a runner this long to pick a job up. */
const PICK_UP_MS = MINUTE_MS;
/** A runner that has been passed over for this long is in a group that the arriving jobs may not use. */
const LONGEST_WAIT_FOR_A_JOB_MS = 15 * MINUTE_MS;

/**
 * A hung runner says that it is busy, so nothing but the jobs API can clear it for removal. A drained one is checked
 * even without a window, because the minimum running time no longer protects its first job.
 */
const needsCheck = ({ reason }: InstanceDecision, settings: ScaleDownSettings) =>
  reason === 'hung' || (settings.jobCheck ?? (settings.windowMs > 0 || reason === 'drained'));

/**
 * Reads the evidence for each owner's candidates, and decides about them again. `onChecked` gets each owner's
 * decisions as soon as they are made, because the evidence goes stale while a slower owner is read.
 */
export async function checkJobs(
  services: LedgerServices<'jobs'>,
  settings: ScaleDownSettings,
  candidates: InstanceDecision[],
  deadline: Deadline,
  onChecked: (decisions: InstanceDecision[]) => void = () => {},
): Promise<InstanceDecision[]> {
  const unchecked = candidates
    .filter((candidate) => !needsCheck(candidate, settings))
    .map((candidate): InstanceDecision => ({ ...candidate, jobCheck: 'off' }));
  onChecked(unchecked);

  const toCheck = candidates.filter((candidate) => needsCheck(candidate, settings));
  const byOwner = groupBy(toCheck, ({ instance }) => ownerKey(instance.owner!));
  const checked = await mapConcurrently(rotate([...byOwner.values()], services.random), async (ofOwner) => {
    const question = { owner: ofOwner[0].instance.owner!, instances: ofOwner.map(({ instance }) => instance) };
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
  if (isAboutToGetAJob(candidate, evidence.scan?.queued ?? [], now)) return { ...candidate, reason: 'job-arriving' };
  if (!evidence.scan?.tooLarge) return { ...candidate, jobCheck: 'no-job' };
  if (mayGoAfterIncompleteScan(candidate, now)) return { ...candidate, jobCheck: 'window-alone' };
  const doubt = new Failure('rejected', 'it says that it is busy, has no job event, and the scan cannot be complete');
  return withFailure(candidate, 'job-check-failed', doubt);
}

/** The job that runs on the instance, or the reason why one cannot be ruled out. */
function jobOrDoubt(instance: Instance, { knownJobs, scan }: JobEvidence, now: number): Job | Failure | undefined {
  const launchedFor = now - instance.launchedAt < LONGEST_JOB_MS ? instance.launchedFor : undefined;
  const outOfSight = launchedFor && scan?.hidden.get(launchedFor.repository);
  return knownJobs.get(instance.id) ?? scan?.running.get(instance.id) ?? scan?.failure ?? outOfSight;
}

/** A job that has just been queued could start between this check and the DELETE, with the flag still false. */
function isAboutToGetAJob({ reading, removableAt = Infinity }: InstanceDecision, queued: Job[], now: number): boolean {
  if (now - removableAt >= LONGEST_WAIT_FOR_A_JOB_MS) return false;
  const arriving = queued.filter((job) => now - job.createdAt < PICK_UP_MS);
  return reading.runners.some(
    ({ online, labels }) => online && arriving.some((job) => hasAllLabels(labels, job.labels)),
  );
}

/** Every reading of a hung runner has said busy. It needs a job event that has ended, or more time than any job can take. */
const mayGoAfterIncompleteScan = ({ reason, instance, since = Infinity }: InstanceDecision, now: number) =>
  reason !== 'hung' || instance.startedJobs.length > 0 || now - since >= LONGEST_JOB_MS;
