import QuickLRU from 'quick-lru';
import type { Dispatch } from '../fleet/dispatch.js';
import { reserveForRechecks } from '../observe/job-scan.js';
import { accountOf } from '../fleet/owner.js';
import type { Services } from '../fleet/ports.js';
import { HOUR_MS, MINUTE_MS } from '../runtime/clock.js';
import type { Deadline } from '../runtime/deadline.js';
import type { ScaleUpSettings } from '../settings/handlers.js';
import { categoryOf } from './decision.js';
import { readDemand, type Demand } from './demand.js';

const RECHECKS_PER_HOUR = 200;
const RECHECK_BURST = 100;
const SAME_JOB_INTERVAL_MS = 10 * MINUTE_MS;

/**
 * Checks jobs that cannot be launched now, so that dead ones leave the queue. That is only tidying, so it has the last
 * claim on GitHub's quota, and an hourly budget that does not grow with the queue.
 */
export class Rechecks {
  readonly #services: Services<'jobs' | 'instances'>;
  readonly #settings: ScaleUpSettings;
  readonly #checkedAt = new QuickLRU<number, number>({ maxSize: 20_000 });
  #budget = { left: RECHECK_BURST, at: -Infinity };

  constructor(services: Services<'jobs' | 'instances'>, settings: ScaleUpSettings) {
    this.#services = services;
    this.#settings = settings;
  }

  /** Undefined if it is not this job's turn. */
  async check(dispatch: Dispatch, deadline: Deadline): Promise<Demand | undefined> {
    const { jobs, clock } = this.#services;
    const quota = jobs.remainingQuota(accountOf(dispatch.job.repository)) ?? Infinity;
    if (quota <= reserveForRechecks(this.#settings) || !this.#takeTurn(dispatch.job.id, clock.now())) return undefined;
    const demand = await readDemand(this.#services, this.#settings, dispatch, deadline);
    // A check that ends a dispatch happens once for that dispatch, so it need not be rationed.
    if (categoryOf(demand.reason) === 'dropped') this.#budget.left += 1;
    return demand;
  }

  #takeTurn(jobId: number, now: number): boolean {
    const earned = ((now - this.#budget.at) / HOUR_MS) * RECHECKS_PER_HOUR;
    this.#budget = { left: Math.min(RECHECK_BURST, this.#budget.left + earned), at: now };
    const checkedAt = this.#checkedAt.get(jobId);
    // Half of the budget is kept for first checks, so that every job gets one.
    const isDue =
      checkedAt === undefined
        ? this.#budget.left >= 1
        : this.#budget.left >= RECHECK_BURST / 2 && now - checkedAt >= SAME_JOB_INTERVAL_MS;
    if (!isDue) return false;
    this.#budget.left -= 1;
    this.#checkedAt.set(jobId, now);
    return true;
  }
}
