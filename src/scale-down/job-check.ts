import { launchedFor, startedJobs, type Instance } from '../fleet/instance.js';
import { lookUpJob } from '../fleet/job-lookup.js';
import { jobKey, type Job } from '../fleet/job.js';
import { hasAllLabels } from '../fleet/labels.js';
import { ownerKey } from '../fleet/owner.js';
import type { Services } from '../fleet/ports.js';
import { DAY_MS, MINUTE_MS } from '../runtime/clock.js';
import { groupBy, mapConcurrently, rotate } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import { failed, Failure } from '../runtime/failure.js';
import type { ScaleDownSettings } from '../settings/handlers.js';
import { findRunningJobs, runsOn, type RunningJobs } from './running-jobs.js';
import { withFailure, type Verdict } from './verdict.js';

const LONGEST_JOB_MS = 5 * DAY_MS;
/** GitHub gives a runner this long to pick a job up. */
const PICK_UP_MS = MINUTE_MS;
/** A runner that has been passed over for this long is in a group that the arriving jobs may not use. */
const LONGEST_WAIT_FOR_A_JOB_MS = 15 * MINUTE_MS;

/** A hung runner says that it is busy, so nothing but the jobs API can clear it for removal. */
const needsCheck = ({ reason }: Verdict, settings: ScaleDownSettings) =>
  reason === 'hung' || (settings.jobCheck ?? settings.windowMs > 0);

/**
 * Asks the jobs API whether a job in progress names any of the candidates. `onChecked` gets each owner's as soon
 * as they are known, because the answer goes stale while a slower owner is read.
 */
export async function checkJobs(
  services: Services<'jobs'>,
  settings: ScaleDownSettings,
  candidates: Verdict[],
  deadline: Deadline,
  onChecked: (verdicts: Verdict[]) => void = () => {},
): Promise<Verdict[]> {
  const byOwner = groupBy(candidates, (one) => (needsCheck(one, settings) ? ownerKey(one.owner!) : undefined));
  const unchecked = (byOwner.get(undefined) ?? []).map((one): Verdict => ({ ...one, jobCheck: 'off' }));
  byOwner.delete(undefined);
  onChecked(unchecked);
  const checked = await mapConcurrently(rotate([...byOwner.values()], services.random), async (group) => {
    const verdicts = await checkOwner(services, settings, group, deadline);
    onChecked(verdicts);
    return verdicts;
  });
  return [...unchecked, ...checked.flat()];
}

async function checkOwner(
  services: Services<'jobs'>,
  settings: ScaleDownSettings,
  candidates: [Verdict, ...Verdict[]],
  deadline: Deadline,
): Promise<Verdict[]> {
  const tagDeadline = deadline.share(1 / 2);
  const byTag = await mapConcurrently(candidates, ({ instance }) => checkTaggedJobs(services, instance, tagDeadline));
  // Events can be late or lost, so a tagged job that has ended does not rule out a newer one.
  const instances = candidates.filter((_, index) => !byTag[index]).map(({ instance }) => instance);
  const question = { owner: candidates[0].owner!, instances };
  const scan = instances.length > 0 ? await findRunningJobs(services, settings, question, deadline) : undefined;

  const now = services.clock.now();
  const arriving = scan?.queued.filter((job) => now - job.createdAt < PICK_UP_MS) ?? [];
  return candidates.map((candidate, index): Verdict => {
    const found = byTag[index] ?? (scan && findingFor(candidate.instance, scan, now));
    if (failed(found)) return withFailure(candidate, 'job-check-failed', found);
    if (found) return { ...candidate, reason: 'job-running', job: jobKey(found), removableAt: undefined };
    if (mayGetOneOf(arriving, candidate, now)) return { ...candidate, reason: 'job-arriving' };
    if (!scan?.tooLarge) return { ...candidate, jobCheck: 'no-job' };
    if (!mayHideAJob(candidate, now)) return { ...candidate, jobCheck: 'window-alone' };
    const doubt = new Failure('rejected', 'it says that it is busy, has no job event, and the scan cannot be complete');
    return withFailure(candidate, 'job-check-failed', doubt);
  });
}

/** The job that runs on the instance, or the reason why the scan cannot rule one out. */
function findingFor(instance: Instance, scan: RunningJobs, now: number): Job | Failure | undefined {
  const intended = now - instance.launchedAt < LONGEST_JOB_MS ? launchedFor(instance) : undefined;
  return scan.running.get(instance.id) ?? scan.failure ?? (intended && scan.hidden.get(intended.repository));
}

/** Such a job would start between this check and the DELETE, with the flag still false. */
const mayGetOneOf = (jobs: Job[], { reading, removableAt = Infinity }: Verdict, now: number) =>
  now - removableAt < LONGEST_WAIT_FOR_A_JOB_MS &&
  reading.runners.some((runner) => runner.online && jobs.some((job) => hasAllLabels(runner.labels, job.labels)));

/** No window vouches for a hung runner: every reading has said busy. */
const mayHideAJob = ({ reason, instance, since = Infinity }: Verdict, now: number) =>
  reason === 'hung' && startedJobs(instance).length === 0 && now - since < LONGEST_JOB_MS;

async function checkTaggedJobs(
  { jobs, clock }: Services<'jobs'>,
  instance: Instance,
  deadline: Deadline,
): Promise<Job | Failure | undefined> {
  for (const tagged of startedJobs(instance)) {
    if (clock.now() - tagged.startedAt > LONGEST_JOB_MS) continue;
    const job = await lookUpJob(jobs, tagged, deadline);
    if (failed(job) || (job !== 'missing' && runsOn(job, instance))) return job;
  }
  return undefined;
}
