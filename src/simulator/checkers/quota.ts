import { HOUR_MS } from '../../runtime/clock.js';
import { HOURLY_QUOTA, type QuotaHour } from '../world/github-limits.js';
import type { Invocation } from '../world/truth.js';
import { ledgerWorked, type Simulation } from './simulation.js';

/** What the reconciler's scan may take of each hour's quota. */
export const SCAN_REQUESTS_PER_HOUR = 0.15 * HOURLY_QUOTA;
const SCAN_CALLS = new Set(['ListRepositories', 'ListRuns', 'ListJobs']);

/** Checks that no hour's quota is spent, and that the reconciler's scan keeps to its share. */
export class QuotaChecker {
  readonly #simulation: Simulation;
  /** The requests charged to the scan in each hour, by the reconciler's container. */
  readonly #scans = new Map<QuotaHour, Map<number | undefined, number>>();

  constructor(simulation: Simulation) {
    this.#simulation = simulation;
  }

  charged(call: string, hour: QuotaHour, { handler, containerStartedAt: container }: Invocation): void {
    if (hour.charged === HOURLY_QUOTA)
      this.#simulation.findings.violate(
        'quota-exhausted',
        `all ${HOURLY_QUOTA} requests of ${hour.account}'s hour are spent`,
      );
    if (handler !== 'reconcileHandler' || !SCAN_CALLS.has(call)) return;
    const scans = this.#scans.get(hour) ?? new Map<number | undefined, number>();
    this.#scans.set(hour, scans.set(container, (scans.get(container) ?? 0) + 1));
  }

  checkOutcome(): void {
    const { findings } = this.#simulation;
    for (const [{ account, resetAt }, scans] of this.#scans) {
      const total = [...scans.values()].reduce((sum, count) => sum + count);
      if (total <= SCAN_REQUESTS_PER_HOUR) continue;
      const eachKeptToIt = Math.max(...scans.values()) <= SCAN_REQUESTS_PER_HOUR;
      if (eachKeptToIt && !ledgerWorked(this.#simulation, resetAt - HOUR_MS, resetAt))
        findings.excuse('quota-exhausted', 'cold-start-without-ledger');
      else {
        const detail = `the reconciler's scan of ${account} took ${total} requests of the hour, and may take ${SCAN_REQUESTS_PER_HOUR}`;
        findings.violate('quota-exhausted', detail, resetAt - HOUR_MS);
      }
    }
  }
}
