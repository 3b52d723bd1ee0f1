// A round of the scan goes through all of an account's repositories. That can cost more than one invocation may spend,
// so each goes as far as its budget allows, and the next goes on from there.
import type { Job, JobRef } from '../fleet/job.js';
import { PAGE_SIZE, type Services } from '../fleet/ports.js';
import type { ScanRecord } from '../ledger/records.js';
import { JobScan, UNFINISHED_RUN_STATUSES, type ScanLimits } from '../observe/job-scan.js';
import { isAllowed } from '../routing/route.js';
import { mapConcurrently } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed, type Failure } from '../runtime/failure.js';

const REQUESTS_AT_ONCE = 10;
const COST_OF_BUSY_REPOSITORY = 1 + UNFINISHED_RUN_STATUSES.length;

type Progress = Pick<ScanRecord, 'position' | 'runs'>;

export interface RoundWork {
  account: string;
  /** Single jobs to look up before the round goes on. One that no longer exists is given as completed. */
  first: JobRef[];
  /** Undefined if no round is due. */
  from: Progress | undefined;
  allowList: string[];
  /** Those that have been found to have more than a page of runs. The scan adds to it. */
  busyRepositories: Set<string>;
}

export interface RoundResult {
  jobs: Job[];
  reached: Progress;
  requestsMade: number;
  /** What fails is skipped until the next round. */
  failures: Failure[];
  /** Something other than the list of repositories was read. */
  hasRead: boolean;
}

export async function continueRound(
  services: Services<'jobs'>,
  limits: ScanLimits,
  { account, first, from, allowList, busyRepositories }: RoundWork,
  deadline: Deadline,
): Promise<RoundResult> {
  const scan = new JobScan(services.jobs, limits, deadline);
  const jobs: Job[] = [];
  const failures: Failure[] = [];
  let hasRead = false;

  /** How many reads of this cost may start side by side. */
  function affordable(cost = 1): number {
    if (deadline.isAlmostOver || failures.some(({ kind }) => kind === 'rate-limited' || kind === 'deadline')) return 0;
    const quota = (services.jobs.remainingQuota(account) ?? Infinity) - limits.quotaReserve;
    const requests = Math.min(quota, limits.scanMaxRequests - scan.requestsMade);
    return Math.max(0, Math.min(REQUESTS_AT_ONCE, Math.floor(requests / cost)));
  }

  async function readEach<T>(items: T[], read: (item: T) => Promise<void>): Promise<void> {
    for (const result of await mapConcurrently(items, (item) => attempt(read(item)))) {
      if (failed(result)) failures.push(result);
      else hasRead = true;
    }
  }

  async function lookUp(ref: JobRef): Promise<void> {
    const job = await scan.job(ref);
    jobs.push(job === 'missing' ? { ...ref, runId: 0, status: 'completed', labels: [], createdAt: Infinity } : job);
  }

  const toLookUp = [...first];
  while (toLookUp.length > 0 && affordable() > 0) await readEach(toLookUp.splice(0, affordable()), lookUp);

  let position = from?.position;
  const runs = [...(from?.runs ?? [])];
  const pages = new Map<number, Awaited<ReturnType<JobScan['pageOfRepositories']>>>();
  while (affordable() > 0) {
    if (runs.length > 0) {
      await readEach(runs.splice(0, affordable()), ({ repository, id }) =>
        scan.visitJobs(repository, id, (job) => jobs.push(job), { free: true }),
      );
      continue;
    }
    if (position === undefined) break;
    const number = Math.floor(position / PAGE_SIZE) + 1;
    const page = pages.get(number);
    if (!page) {
      const read = await attempt(scan.pageOfRepositories(account, number));
      if (failed(read)) {
        failures.push(read);
        break;
      }
      pages.set(number, read);
      continue;
    }
    const next = page.items.slice(position % PAGE_SIZE).slice(0, Math.max(1, affordable(COST_OF_BUSY_REPOSITORY)));
    const wanted = next.filter(({ name, dormant }) => !dormant && isAllowed(allowList, name));
    await readEach(wanted, async ({ name: repository }) => {
      const unfinished = await scan.unfinishedRuns(repository, services.clock.now(), busyRepositories);
      runs.push(...unfinished.map(({ id }) => ({ repository, id })));
    });
    position = next.length > 0 && position + next.length < page.total ? position + next.length : undefined;
  }
  return { jobs, reached: { position, runs }, requestsMade: scan.requestsMade, failures, hasRead };
}
