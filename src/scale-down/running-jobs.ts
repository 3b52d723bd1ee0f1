import type { Instance } from '../fleet/instance.js';
import {
  JobScan,
  NOT_STARTED_RUN_STATUSES,
  RARE_RUN_STATUSES,
  SCAN_LIMIT,
  type ScanLimits,
} from '../observe/job-scan.js';
import type { Job } from '../fleet/job.js';
import { serves, type Owner } from '../fleet/owner.js';
import type { Services } from '../fleet/ports.js';
import { namesInstance } from '../fleet/runner.js';
import { mapConcurrently } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed, type Failure } from '../runtime/failure.js';
import { readEnterpriseReach } from './enterprise-reach.js';

const REPOSITORIES_AT_ONCE = 25;
/** GitHub has blocked the repository for legal reasons, so it runs nothing. */
const BLOCKED = '451';
/** Scans of more repositories than this can trip GitHub's secondary limit, when ten pools make them at once. */
const REPOSITORIES_WITHOUT_STAGGER = 30;

export const runsOn = (job: Job, instance: Instance): boolean =>
  job.status === 'in_progress' && namesInstance(job.runnerName, instance.id);

export type JobCheckServices = Services<'app' | 'jobs' | 'runners'>;

export interface JobQuestion {
  owner: Owner;
  instances: Instance[];
  hasJobEvents: boolean;
  /** Only a complete scan could let any of them go, so it ends as soon as it is known that it cannot be one. */
  mustBeComplete: boolean;
}

export interface RunningJobs {
  /** By instance id. */
  running: Map<string, Job>;
  queued: Job[];
  /** The owner has more repositories or runs than any one scan can read, or an organisation that the App cannot. */
  tooLarge: boolean;
  /** Repositories that an instance's tags name, and that the App cannot see. */
  hidden: Map<string, Failure>;
  /** Something that the scan planned to read was not read. */
  failure?: Failure;
}

/** Looks for jobs on the instances, spending the budget first where they nearly always are: in runs in progress. */
export async function findRunningJobs(
  services: JobCheckServices,
  limits: ScanLimits,
  question: JobQuestion,
  deadline: Deadline,
): Promise<RunningJobs> {
  const { jobs, clock, random } = services;
  const { owner, instances, mustBeComplete } = question;
  const found: RunningJobs = { running: new Map(), queued: [], tooLarge: false, hidden: new Map() };
  function note(job: Job): void {
    if (job.status === 'queued') found.queued.push(job);
    for (const instance of instances) if (runsOn(job, instance)) found.running.set(instance.id, job);
  }

  const scan = new JobScan(jobs, limits, deadline);
  const listed = await attempt(repositoriesToScan(services, scan, question, deadline));
  if (failed(listed)) return { ...found, failure: listed };

  const { names, complete } = listed;
  const likely = new Set(owner.type === 'Repo' ? names : likelyRepositories(owner, instances));
  const reachesAll = complete && names.length <= scan.requestsLeft;
  const affordsEveryStatus = reachesAll && names.length <= scan.affordableRepositories;
  if (mustBeComplete && !affordsEveryStatus) return { ...found, tooLarge: true };
  const reach = isFarOutOfReach(names.length, scan) ? scan.requestsLeft / 2 : Infinity;
  const repositories = [...new Set([...likely, ...names.slice(0, reach)])];
  found.tooLarge = !reachesAll;

  // Pools share a schedule and a limit. Scans that start together are all refused; staggered, the first ones finish.
  if (names.length > REPOSITORIES_WITHOUT_STAGGER) await clock.sleep((random() * deadline.remainingMs) / 2);

  async function readEach<Item extends { repository: string }>(
    items: Item[],
    read: (item: Item) => Promise<void>,
  ): Promise<void> {
    const readOne = async (item: Item) => {
      if (found.running.size === instances.length || (mustBeComplete && found.tooLarge)) return;
      const result = await attempt(read(item));
      if (!failed(result) || result.code === BLOCKED) return;
      if (result.code === SCAN_LIMIT.size) found.tooLarge = true;
      else if (result.kind === 'not-found' && !names.includes(item.repository))
        found.hidden.set(item.repository, result);
      // The first fault says more than the running out of time that it causes.
      else if (!found.failure || found.failure.kind === 'deadline') found.failure = result;
    };
    await mapConcurrently(items, readOne, REPOSITORIES_AT_ONCE);
  }

  const notStarted: { repository: string; runId: number }[] = [];
  async function listNotStarted({ repository }: { repository: string }): Promise<void> {
    const statuses = [...(likely.has(repository) ? RARE_RUN_STATUSES : []), ...NOT_STARTED_RUN_STATUSES];
    for (const status of statuses) {
      await scan.visitRuns(repository, status, (runId) => void notStarted.push({ repository, runId }));
    }
  }

  const targets = repositories.map((repository) => ({
    repository,
    everyStatus: affordsEveryStatus || likely.has(repository),
  }));
  await readEach(targets, async ({ repository, everyStatus }) => {
    // Before those in progress, so that a run that starts in between is in one list or the other.
    if (everyStatus) await readEach([{ repository }], listNotStarted);
    // If the scan can be complete, or the job is likely to be here, a run in progress is read even beyond the budget.
    const free = reachesAll || likely.has(repository);
    await scan.visitRuns(repository, 'in_progress', (runId) => scan.visitJobs(repository, runId, note, { free }));
  });
  const partlyRead = reachesAll ? targets.filter(({ everyStatus }) => !everyStatus) : [];
  await readEach(partlyRead, listNotStarted);
  await readEach(notStarted, ({ repository, runId }) => scan.visitJobs(repository, runId, note));
  return found;
}

/** With this many repositories, spending the whole budget would still cover too few of them to be worth it. */
const isFarOutOfReach = (repositories: number, scan: JobScan) => repositories > 2 * scan.requestsLeft;

async function repositoriesToScan(
  services: JobCheckServices,
  scan: JobScan,
  { owner, hasJobEvents }: JobQuestion,
  deadline: Deadline,
): Promise<{ names: string[]; complete: boolean }> {
  if (owner.type === 'Repo') return { names: [owner.name], complete: true };
  if (owner.type === 'Enterprise') {
    const reach = await readEnterpriseReach(services, owner, scan.affordableRepositories, deadline);
    if (isFarOutOfReach(reach.repositoryCount, scan)) return { names: [], complete: false };
    const listings = await mapConcurrently(reach.organizations, (name) => scan.repositories(name));
    const complete = reach.complete && listings.every((listing) => listing.complete);
    return { names: listings.flatMap(({ names }) => names), complete };
  }
  // Where job events say which job to read, it is not worth listing thousands of repositories to search a few of them.
  if (hasJobEvents && isFarOutOfReach((await services.jobs.listRepositories(owner.name, 1, deadline)).total, scan))
    return { names: [], complete: false };
  return scan.repositories(owner.name);
}

function likelyRepositories(owner: Owner, instances: Instance[]): string[] {
  const jobs = instances.flatMap(({ startedJobs, launchedFor }) => [...startedJobs, launchedFor ?? []].flat());
  return jobs.map((job) => job.repository).filter((repository) => serves(owner, repository));
}
