// One account's scan for jobs whose events were lost. GitHub has no list of an account's jobs, so it goes repository by
// repository and run by run, as far as its budget allows, and the next invocation goes on from there.
import type { Job, JobRef, WorkflowRun } from '../fleet/job.js';
import { PAGE_SIZE, type Services } from '../fleet/ports.js';
import type { ScanRecord } from '../ledger/records.js';
import { lookUpJob } from '../observe/job-lookup.js';
import { readAllPages } from '../observe/paging.js';
import { DAY_MS } from '../runtime/clock.js';
import { mapConcurrently } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed, type Failure } from '../runtime/failure.js';

/** Runs of all these statuses can hold a queued job. They are in the order in which a run passes through them. */
const UNFINISHED_STATUSES = ['requested', 'pending', 'waiting', 'queued', 'in_progress'];
/** GitHub ends a run 35 days after it was created. */
const LONGEST_RUN_MS = 36 * DAY_MS;
/** GitHub lists no more than 1,000 runs of one status. */
const MAX_RUN_PAGES = 10;
const REQUESTS_AT_ONCE = 10;

export interface ScanLimits {
  requests: number;
  /** The scan stops when this much of the hourly quota is left. */
  quotaReserve: number;
  isAllowed: (repository: string) => boolean;
  /** Those that have been found to have more than a page of runs. The scan adds to it. */
  busyRepositories: Set<string>;
}

export class AccountScan {
  readonly jobs: Job[] = [];
  readonly failures: Failure[] = [];
  requestsMade = 0;
  /** Something other than the list of repositories was read. */
  hasRead = false;
  readonly #services: Services<'jobs'>;
  readonly #account: string;
  readonly #limits: ScanLimits;
  readonly #deadline: Deadline;

  constructor(services: Services<'jobs'>, account: string, limits: ScanLimits, deadline: Deadline) {
    this.#services = services;
    this.#account = account;
    this.#limits = limits;
    this.#deadline = deadline;
  }

  /** Reads single jobs, as many as the budget allows. One that no longer exists is given as completed. */
  async lookUp(refs: JobRef[]): Promise<void> {
    const left = [...refs];
    for (let count = this.#affordable(1); count > 0 && left.length > 0; count = this.#affordable(1)) {
      await this.#readEach(left.splice(0, count), async (ref) => {
        const job = await this.#spend(lookUpJob(this.#services.jobs, ref, this.#deadline));
        if (failed(job)) throw job;
        this.jobs.push(
          job === 'missing' ? { ...ref, runId: 0, status: 'completed', labels: [], createdAt: Infinity } : job,
        );
      });
    }
  }

  /** Goes on with a round, and returns where it has got to. What fails is skipped until the next round. */
  async resume(from: Pick<ScanRecord, 'position' | 'runs'>): Promise<Pick<ScanRecord, 'position' | 'runs'>> {
    let { position } = from;
    const runs = [...from.runs];
    let page: { number: number; names: (string | undefined)[]; total: number } | undefined;

    while (this.#affordable(1) > 0 && (runs.length > 0 || position !== undefined)) {
      if (runs.length > 0) {
        await this.#readEach(runs.splice(0, this.#affordable(1)), (run) => this.#readJobs(run));
        continue;
      }
      const number = Math.floor(position! / PAGE_SIZE) + 1;
      if (page?.number !== number) {
        page = await this.#readRepositories(number);
        if (!page) break;
        continue;
      }
      const start = position! % PAGE_SIZE;
      const names = page.names.slice(start, start + Math.max(1, this.#affordable(1 + UNFINISHED_STATUSES.length)));
      await this.#readEach(
        names.filter((name) => name !== undefined),
        async (repository) => {
          for (const { id } of await this.#unfinishedRuns(repository)) runs.push({ repository, id });
        },
      );
      position = names.length > 0 && position! + names.length < page.total ? position! + names.length : undefined;
    }
    return { position, runs };
  }

  /** How many reads of this cost may start side by side. */
  #affordable(cost: number): number {
    const quota = (this.#services.jobs.remainingQuota(this.#account) ?? Infinity) - this.#limits.quotaReserve;
    const isStopped =
      this.#deadline.isAlmostOver || this.failures.some(({ kind }) => kind === 'rate-limited' || kind === 'deadline');
    const requests = Math.min(quota, this.#limits.requests - this.requestsMade);
    return isStopped ? 0 : Math.max(0, Math.min(REQUESTS_AT_ONCE, Math.floor(requests / cost)));
  }

  #spend<T>(request: Promise<T>): Promise<T> {
    this.requestsMade += 1;
    return request;
  }

  async #readEach<T>(items: T[], read: (item: T) => Promise<void>): Promise<void> {
    for (const result of await mapConcurrently(items, (item) => attempt(read(item)))) {
      if (failed(result)) this.failures.push(result);
      else this.hasRead = true;
    }
  }

  /** A repository that need not be scanned keeps its place, with no name. */
  async #readRepositories(number: number) {
    const page = await attempt(
      this.#spend(this.#services.jobs.listRepositories(this.#account, number, this.#deadline)),
    );
    if (failed(page)) return void this.failures.push(page);
    const names = page.items.map(({ name, dormant }) => (dormant || !this.#limits.isAllowed(name) ? undefined : name));
    return { number, names, total: page.total };
  }

  /** For most repositories, one page holds every run that could be unfinished. A busy one is asked status by status. */
  async #unfinishedRuns(repository: string): Promise<WorkflowRun[]> {
    const { jobs, clock } = this.#services;
    const { busyRepositories } = this.#limits;
    if (!busyRepositories.has(repository)) {
      const recent = await this.#spend(jobs.listRunsSince(repository, clock.now() - LONGEST_RUN_MS, this.#deadline));
      if (recent.total <= recent.items.length) return recent.items.filter(({ status }) => status !== 'completed');
      busyRepositories.add(repository);
    }

    const runs = new Map<number, WorkflowRun>();
    for (const status of UNFINISHED_STATUSES) {
      const readPage = (page: number) => this.#spend(jobs.listRuns(repository, status, page, this.#deadline));
      for (const run of (await readAllPages(readPage, MAX_RUN_PAGES)).items) runs.set(run.id, run);
    }
    return [...runs.values()];
  }

  async #readJobs({ repository, id }: ScanRecord['runs'][number]): Promise<void> {
    const readPage = (page: number) => this.#spend(this.#services.jobs.listJobs(repository, id, page, this.#deadline));
    this.jobs.push(...(await readAllPages(readPage)).items);
  }
}
