import { launchedFor, startedJobs, type Instance } from '../fleet/instance.js';
import { JobScan, NOT_STARTED_RUN_STATUSES, SCAN_LIMIT, type ScanLimits } from '../fleet/job-scan.js';
import type { Job } from '../fleet/job.js';
import { accountOf, serves, type Owner } from '../fleet/owner.js';
import type { JobPort } from '../fleet/ports.js';
import { instanceIdOf } from '../fleet/runner.js';
import { mapConcurrently } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed, type Failure } from '../runtime/failure.js';

const REPOSITORIES_AT_ONCE = 25;
/** A run with a job under way is hardly ever shown like this, so these are listed only where a job is likely. */
const RARE_RUN_STATUSES = ['requested', 'pending'];
/** GitHub has blocked the repository for legal reasons, so it runs nothing. */
const BLOCKED = '451';

export const instanceRunning = (job: Job): string | undefined =>
  job.status === 'in_progress' ? instanceIdOf(job.runnerName) : undefined;

export interface RunningJobs {
  byInstance: Map<string | undefined, Job>;
  queued: Job[];
  /** There is more to read than any one scan can. */
  incomplete: boolean;
  /** Something that should have been read was not. */
  failure?: Failure;
}

/** Looks for jobs on the instances, spending the budget first where they nearly always are: in runs in progress. */
export async function findRunningJobs(
  jobs: JobPort,
  limits: ScanLimits,
  { owner, instances }: { owner: Owner; instances: Instance[] },
  deadline: Deadline,
): Promise<RunningJobs> {
  const byInstance: RunningJobs['byInstance'] = new Map();
  const queued: Job[] = [];
  function note(job: Job): void {
    if (job.status === 'queued') queued.push(job);
    else byInstance.set(instanceRunning(job), job);
  }
  const scan = new JobScan(jobs, accountOf(owner.name), limits, deadline);
  const listed = owner.type === 'Repo' ? { names: [owner.name], complete: true } : await attempt(scan.repositories());
  if (failed(listed)) return { byInstance, queued, incomplete: false, failure: listed };

  const { names, complete } = listed;
  const likely = new Set(owner.type === 'Repo' ? names : likelyRepositories(owner, instances));
  const reachesAll = complete && names.length <= scan.requestsLeft;
  const fitsWhole = reachesAll && names.length <= scan.affordableRepositories;
  // Far out of reach, the rest of the budget would add little.
  const reach = names.length > 2 * scan.requestsLeft ? scan.requestsLeft / 2 : Infinity;
  const repositories = [...new Set([...likely, ...names.slice(0, reach)])];

  let incomplete = !reachesAll;
  const stops: Failure[] = [];
  const faults: Failure[] = [];
  async function inEach<Item extends { repository: string }>(
    items: Item[],
    read: (item: Item) => Promise<void>,
  ): Promise<void> {
    const readOne = async (item: Item) => {
      if (instances.every(({ id }) => byInstance.has(id))) return;
      const result = await attempt(read(item));
      if (!failed(result) || result.code === BLOCKED) return;
      const outOfSight = result.kind === 'not-found' && !names.includes(item.repository);
      if (result.code === SCAN_LIMIT.size || outOfSight) incomplete = true;
      else if (result.code === SCAN_LIMIT.quota || result.kind === 'deadline' || deadline.isAlmostOver)
        stops.push(result);
      else faults.push(result);
    };
    await mapConcurrently(items, readOne, REPOSITORIES_AT_ONCE);
  }

  const notStarted: { repository: string; runId: number }[] = [];
  async function listNotStarted({ repository }: { repository: string }): Promise<void> {
    const statuses = [...(likely.has(repository) ? RARE_RUN_STATUSES : []), ...NOT_STARTED_RUN_STATUSES];
    for (const status of statuses)
      await scan.visitRuns(repository, status, (runId) => void notStarted.push({ repository, runId }));
  }

  const targets = repositories.map((repository) => ({ repository, whole: fitsWhole || likely.has(repository) }));
  await inEach(targets, async ({ repository, whole }) => {
    // Before those in progress, so that a run that starts in between is in one list or the other.
    if (whole) await inEach([{ repository }], listNotStarted);
    // Where every repository is in reach, a run that is known to be in progress is read whatever it costs.
    await scan.visitRuns(repository, 'in_progress', (runId) =>
      scan.visitJobs(repository, runId, note, { free: reachesAll }),
    );
  });
  if (reachesAll)
    await inEach(
      targets.filter(({ whole }) => !whole),
      listNotStarted,
    );
  await inEach(notStarted, ({ repository, runId }) => scan.visitJobs(repository, runId, note));

  return { byInstance, queued, incomplete, failure: faults[0] ?? (incomplete ? undefined : stops[0]) };
}

function likelyRepositories(owner: Owner, instances: Instance[]): string[] {
  const jobs = instances.flatMap((instance) => [...startedJobs(instance), launchedFor(instance) ?? []].flat());
  return jobs.map((job) => job.repository).filter((repository) => serves(owner, repository));
}
