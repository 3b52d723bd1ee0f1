// Who gives way as an account's hourly quota at GitHub runs low: first re-checks and scans, then the job check before a
// removal, at GITHUB_QUOTA_RESERVE, and last the look-ups before a launch.
import type { Services } from '../fleet/ports.js';

/** A launch needs these to find its runner group, and to be undone. */
const KEPT_FOR_LAUNCHES = 500;

/** Re-checks and the reconciler's scans stop sooner than a removal's job check, which has the better claim. */
export const reserveForRechecks = ({ quotaReserve }: { quotaReserve: number }): number => 1.5 * quotaReserve;

/** A container that has not yet asked GitHub anything does not know the quota, and goes ahead. */
export const hasQuota = ({ jobs }: Services<'jobs'>, account: string, reserve = KEPT_FOR_LAUNCHES): boolean =>
  (jobs.remainingQuota(account) ?? Infinity) > reserve;
