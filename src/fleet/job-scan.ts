import { mapConcurrently } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import { Failure } from '../runtime/failure.js';
import type { Job, WorkflowRun } from './job.js';
import { readAllPages } from './paging.js';
import { PAGE_SIZE, type JobPort } from './ports.js';

/** In the order in which a run passes through them, so that one that moves on during the scan is still seen. */
export const UNFINISHED_RUN_STATUSES = ['waiting', 'queued', 'in_progress'];
const MOST_RUNS_LISTED = 1000;

/** Failure codes for a scan that stopped at a limit and not at a fault. */
export const SCAN_LIMIT = { size: 'ScanTooLarge', quota: 'QuotaReserved' } as const;

export interface ScanLimits {
  scanMaxRequests: number;
  quotaReserve: number;
}

/** Finds one account's unfinished jobs. GitHub has no list of them, so it goes repository by repository. */
export class JobScan {
  readonly #jobs: JobPort;
  readonly #account: string;
  readonly #quotaReserve: number;
  readonly #deadline: Deadline;
  #requestsLeft: number;

  constructor(jobs: JobPort, account: string, limits: ScanLimits, deadline: Deadline) {
    this.#jobs = jobs;
    this.#account = account;
    this.#quotaReserve = limits.quotaReserve;
    this.#requestsLeft = limits.scanMaxRequests;
    this.#deadline = deadline;
  }

  /** How many repositories the rest of the budget covers, if none of them has an unfinished run. */
  get affordableRepositories(): number {
    return Math.floor(this.#requestsLeft / UNFINISHED_RUN_STATUSES.length);
  }

  /** The repositories that can run jobs, last pushed first. */
  async repositories(): Promise<{ names: string[]; complete: boolean }> {
    const { items, steady } = await readAllPages(
      (page) => this.#spend(() => this.#jobs.listRepositories(this.#account, page, this.#deadline)),
      Math.ceil(this.#requestsLeft / 4),
    );
    const active = items.filter((repository) => !repository.dormant).sort((a, b) => b.pushedAt - a.pushedAt);
    return { names: active.map((repository) => repository.name), complete: steady };
  }

  /** Visits every job of the repository's unfinished runs. If it throws, it may have visited some. */
  async visitJobs(repository: string, statuses: string[], visit: (job: Job) => void): Promise<void> {
    const runIds = new Set<number>();
    let cutOff = false;
    for (const status of statuses) {
      const runs = await this.#runs(repository, status);
      for (const run of runs) runIds.add(run.id);
      cutOff ||= new Set(runs.map((run) => run.id)).size >= MOST_RUNS_LISTED;
    }
    await mapConcurrently([...runIds], async (runId) => {
      const { items } = await readAllPages((page) =>
        this.#spend(() => this.#jobs.listJobs(repository, runId, page, this.#deadline)),
      );
      items.forEach(visit);
    });
    if (cutOff) {
      throw new Failure('rejected', `${repository} has more unfinished runs than GitHub lists`, {
        code: SCAN_LIMIT.size,
      });
    }
  }

  async #runs(repository: string, status: string): Promise<WorkflowRun[]> {
    const list = () =>
      readAllPages(
        (page) => this.#spend(() => this.#jobs.listRuns(repository, status, page, this.#deadline)),
        MOST_RUNS_LISTED / PAGE_SIZE,
      );
    const { items, steady } = await list();
    // A run that slid between pages is unlikely to do so twice.
    return steady ? items : [...items, ...(await list()).items];
  }

  async #spend<T>(request: () => Promise<T>): Promise<T> {
    if (this.#requestsLeft <= 0) throw new Failure('rejected', 'the scan budget is spent', { code: SCAN_LIMIT.size });
    const quota = this.#jobs.remainingQuota(this.#account) ?? Infinity;
    if (quota <= this.#quotaReserve) {
      throw new Failure('rate-limited', `the last ${quota} requests of the hour are reserved`, {
        code: SCAN_LIMIT.quota,
      });
    }
    this.#requestsLeft -= 1;
    return request();
  }
}
