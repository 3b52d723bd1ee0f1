import { DAY_MS } from '../runtime/clock.js';
import { mapConcurrently } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed, Failure } from '../runtime/failure.js';
import type { Job, JobRef, WorkflowRun } from '../fleet/job.js';
import { accountOf } from '../fleet/owner.js';
import { lookUpJob } from './job-lookup.js';
import { readAllPages } from './paging.js';
import { MAX_RUNS_LISTED, PAGE_SIZE, type JobPort } from '../fleet/ports.js';

export const NOT_STARTED_RUN_STATUSES = ['waiting', 'queued'];
/** A run with a job under way is hardly ever shown like this. */
export const RARE_RUN_STATUSES = ['requested', 'pending'];
const USUAL_RUN_STATUSES = [...NOT_STARTED_RUN_STATUSES, 'in_progress'];
/** In the order in which a run passes through them, so that one that moves on during the scan is still seen. */
export const UNFINISHED_RUN_STATUSES = [...RARE_RUN_STATUSES, ...USUAL_RUN_STATUSES];
/** GitHub ends a run 35 days after it was created. */
const LONGEST_RUN_MS = 36 * DAY_MS;

/** Failure codes for a scan that stopped at a limit and not at a fault. */
export const SCAN_LIMIT = { size: 'ScanTooLarge', quota: 'QuotaReserved' } as const;

export interface ScanLimits {
  scanMaxRequests: number;
  quotaReserve: number;
}

/** Finds unfinished jobs within one budget. GitHub has no list of them, so it goes repository by repository. */
export class JobScan {
  /** This includes the `free` requests, which are not taken from the budget. */
  requestsMade = 0;
  readonly #jobs: JobPort;
  readonly #quotaReserve: number;
  readonly #deadline: Deadline;
  #requestsLeft: number;

  constructor(jobs: JobPort, limits: ScanLimits, deadline: Deadline) {
    this.#jobs = jobs;
    this.#quotaReserve = limits.quotaReserve;
    this.#requestsLeft = limits.scanMaxRequests;
    this.#deadline = deadline;
  }

  get requestsLeft(): number {
    return this.#requestsLeft;
  }

  /** How many repositories the rest of the budget covers, if none of them has an unfinished run. */
  get affordableRepositories(): number {
    return Math.floor(this.#requestsLeft / USUAL_RUN_STATUSES.length);
  }

  /** An account's repositories that can run jobs, last pushed first. `complete` is false if there are too many to list. */
  async repositories(account: string): Promise<{ names: string[]; complete: boolean }> {
    const maxPages = Math.ceil(this.#requestsLeft / 4);
    const { items, steady } = await readAllPages((page) => this.pageOfRepositories(account, page), maxPages);
    if (!steady && items.length < maxPages * PAGE_SIZE) {
      throw new Failure('unavailable', `the repositories of ${account} changed while they were listed`);
    }
    const active = items.filter((repository) => !repository.dormant).sort((a, b) => b.pushedAt - a.pushedAt);
    return { names: active.map((repository) => repository.name), complete: steady };
  }

  pageOfRepositories(account: string, page: number): ReturnType<JobPort['listRepositories']> {
    return this.#spend(account, () => this.#jobs.listRepositories(account, page, this.#deadline));
  }

  async job(ref: JobRef): Promise<Job | 'missing'> {
    const job = await this.#spend(accountOf(ref.repository), () => lookUpJob(this.#jobs, ref, this.#deadline));
    if (failed(job)) throw job;
    return job;
  }

  /**
   * For most repositories, one page holds every run that could be unfinished. One that has more is added to `busy`, and
   * asked status by status. Once begun, a repository is finished whatever it costs.
   */
  async unfinishedRuns(repository: string, now: number, busy: Set<string>): Promise<WorkflowRun[]> {
    if (!busy.has(repository)) {
      const listRecent = () => this.#jobs.listRunsSince(repository, now - LONGEST_RUN_MS, this.#deadline);
      const recent = await this.#spend(accountOf(repository), listRecent, true);
      if (recent.total <= recent.items.length) return recent.items.filter(({ status }) => status !== 'completed');
      busy.add(repository);
    }
    const runs = new Map<number, WorkflowRun>();
    for (const status of UNFINISHED_RUN_STATUSES) {
      for (const run of (await this.#listRuns(repository, status, true)).items) runs.set(run.id, run);
    }
    return [...runs.values()];
  }

  /** Visits each run that has the status. If it throws, it may have visited some of them. */
  async visitRuns(repository: string, status: string, visit: (runId: number) => Promise<void> | void): Promise<void> {
    const runIds = new Set((await this.#runs(repository, status)).map((run) => run.id));
    const results = await mapConcurrently([...runIds], (runId) => attempt(Promise.resolve(visit(runId))));
    // A spent budget must not hide a fault, which callers treat more strictly.
    const failures = results.filter(failed);
    const failure = failures.find(({ code }) => code !== SCAN_LIMIT.size) ?? failures[0];
    if (failure) throw failure;
    if (runIds.size < MAX_RUNS_LISTED) return;
    throw new Failure('rejected', `${repository} has more ${status} runs than GitHub lists`, { code: SCAN_LIMIT.size });
  }

  /** A `free` read is not held to the budget, but still to the quota's reserve. */
  async visitJobs(repository: string, runId: number, visit: (job: Job) => void, { free = false } = {}): Promise<void> {
    const { items } = await readAllPages((page) =>
      this.#spend(accountOf(repository), () => this.#jobs.listJobs(repository, runId, page, this.#deadline), free),
    );
    items.forEach(visit);
  }

  async #runs(repository: string, status: string): Promise<WorkflowRun[]> {
    const { items, steady } = await this.#listRuns(repository, status);
    // If the list changed while it was read, it is read again. A run is unlikely to slip between the pages twice.
    return steady ? items : [...items, ...(await this.#listRuns(repository, status)).items];
  }

  #listRuns(repository: string, status: string, free = false) {
    const list = (page: number) => this.#jobs.listRuns(repository, status, page, this.#deadline);
    return readAllPages(
      (page) => this.#spend(accountOf(repository), () => list(page), free),
      MAX_RUNS_LISTED / PAGE_SIZE,
    );
  }

  async #spend<T>(account: string, request: () => Promise<T>, free = false): Promise<T> {
    if (!free && this.#requestsLeft <= 0)
      throw new Failure('rejected', 'the scan budget is spent', { code: SCAN_LIMIT.size });
    const quota = this.#jobs.remainingQuota(account) ?? Infinity;
    if (quota <= this.#quotaReserve) {
      throw new Failure('rate-limited', `the last ${quota} requests of the hour are reserved`, {
        code: SCAN_LIMIT.quota,
      });
    }
    if (!free) this.#requestsLeft -= 1;
    this.requestsMade += 1;
    return request();
  }
}
