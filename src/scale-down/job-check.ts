import { launchedFor, startedJobs, type Instance } from '../fleet/instance.js';
import { lookUpJob } from '../fleet/job-lookup.js';
import { JobScan, SCAN_LIMIT, UNFINISHED_RUN_STATUSES } from '../fleet/job-scan.js';
import { jobKey, type Job } from '../fleet/job.js';
import { accountOf, ownerKey, serves, type Owner } from '../fleet/owner.js';
import type { Services } from '../fleet/ports.js';
import { instanceIdOf } from '../fleet/runner.js';
import { DAY_MS } from '../runtime/clock.js';
import { groupBy, mapConcurrently, rotate } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed, type Failure } from '../runtime/failure.js';
import type { ScaleDownSettings } from '../settings/handlers.js';
import type { Verdict } from './verdict.js';

const LONGEST_JOB_MS = 5 * DAY_MS;

const instanceRunning = (job: Job) => (job.status === 'in_progress' ? instanceIdOf(job.runnerName) : undefined);

/** A hung runner says that it is busy, so nothing but the jobs API can clear it for removal. */
const needsCheck = ({ reason }: Verdict, settings: ScaleDownSettings) =>
  reason === 'hung' || (settings.jobCheck ?? settings.windowMs > 0);

/** Asks the jobs API whether a job in progress names any of the candidates. Keeps their order. */
export async function checkJobs(
  services: Services<'jobs'>,
  settings: ScaleDownSettings,
  candidates: Verdict[],
  deadline: Deadline,
): Promise<Verdict[]> {
  const checked = new Map<Verdict, Partial<Verdict>>();
  const toCheck = candidates.filter((candidate) => needsCheck(candidate, settings));
  const byOwner = groupBy(toCheck, ({ owner }) => ownerKey(owner!));

  await mapConcurrently(rotate([...byOwner.values()], services.random), async (group) => {
    const tagDeadline = deadline.share(1 / 2);
    const byTag = await mapConcurrently(group, ({ instance }) => checkTaggedJobs(services, instance, tagDeadline));
    // Events can be late or lost, so a tagged job that has ended does not rule out a newer one.
    const unsettled = group.filter((_, index) => !byTag[index]).map(({ instance }) => instance);
    const scan =
      unsettled.length > 0 ? await scanOwner(services, settings, group[0].owner!, unsettled, deadline) : undefined;

    group.forEach((candidate, index) => {
      const found = byTag[index] ?? scan?.running.get(candidate.instance.id) ?? scan?.failure;
      if (!found) checked.set(candidate, { jobCheck: scan?.tooLarge ? 'window-alone' : 'no-job' });
      else if (failed(found)) checked.set(candidate, { reason: 'job-check-failed', error: found.message });
      else checked.set(candidate, { reason: 'job-running', job: jobKey(found), removableAt: undefined });
    });
  });
  return candidates.map((candidate) => ({ ...candidate, ...(checked.get(candidate) ?? { jobCheck: 'off' }) }));
}

async function checkTaggedJobs(
  { jobs, clock }: Services<'jobs'>,
  instance: Instance,
  deadline: Deadline,
): Promise<Job | Failure | undefined> {
  for (const tagged of startedJobs(instance)) {
    if (clock.now() - tagged.startedAt > LONGEST_JOB_MS) continue;
    const job = await lookUpJob(jobs, tagged, deadline);
    if (failed(job) || (job !== 'missing' && instanceRunning(job) === instance.id)) return job;
  }
  return undefined;
}

interface ScanResult {
  running: Map<string | undefined, Job>;
  tooLarge: boolean;
  failure?: Failure;
}

async function scanOwner(
  { jobs }: Services<'jobs'>,
  settings: ScaleDownSettings,
  owner: Owner,
  instances: Instance[],
  deadline: Deadline,
): Promise<ScanResult> {
  const running: ScanResult['running'] = new Map();
  const note = (job: Job) => void running.set(instanceRunning(job), job);

  if (owner.type === 'Repo') {
    const scan = new JobScan(jobs, accountOf(owner.name), { ...settings, scanMaxRequests: Infinity }, deadline);
    const result = await attempt(scan.visitJobs(owner.name, UNFINISHED_RUN_STATUSES, note));
    return { running, tooLarge: false, failure: failed(result) ? result : undefined };
  }

  const scan = new JobScan(jobs, owner.name, settings, deadline);
  const listed = await attempt(scan.repositories());
  if (failed(listed)) return { running, tooLarge: false, failure: listed };

  const likely = likelyRepositories(owner, instances);
  const fits = listed.complete && listed.names.length <= scan.affordableRepositories;
  // A scan that cannot be complete is worth half the budget, spent where running jobs nearly always are.
  const others = fits ? listed.names : listed.names.slice(0, settings.scanMaxRequests / 2);
  const failures: Failure[] = [];
  await mapConcurrently([...new Set([...likely, ...others])], async (repository) => {
    if (instances.every(({ id }) => running.has(id))) return;
    const statuses = fits || likely.has(repository) ? UNFINISHED_RUN_STATUSES : ['in_progress'];
    const result = await attempt(scan.visitJobs(repository, statuses, note));
    if (!failed(result)) return;
    const deletedSinceTagged = result.kind === 'not-found' && !listed.names.includes(repository);
    if (!deletedSinceTagged) failures.push(result);
  });

  const tooLarge = !fits || failures.some(({ code }) => code === SCAN_LIMIT.size);
  const isLimit = ({ kind, code }: Failure) =>
    kind === 'deadline' || code === SCAN_LIMIT.size || code === SCAN_LIMIT.quota;
  return { running, tooLarge, failure: failures.find((failure) => !(tooLarge && isLimit(failure))) };
}

function likelyRepositories(owner: Owner, instances: Instance[]): Set<string> {
  const jobs = instances.flatMap((instance) => [...startedJobs(instance), launchedFor(instance) ?? []].flat());
  return new Set(jobs.map((job) => job.repository).filter((repository) => serves(owner, repository)));
}
