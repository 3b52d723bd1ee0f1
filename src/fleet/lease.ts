// The lease by which the warm pool tells scale-down what it wants kept. docs/warm-pool.md describes it.
import { MINUTE_MS } from '../runtime/clock.js';
import type { Instance } from './instance.js';

/** Enough for an hourly schedule whose run comes late. */
export const LONGEST_LEASE_MS = 70 * MINUTE_MS;
/** The lease is written by one function's clock, and read by another's. */
const CLOCK_SKEW_MS = MINUTE_MS;

/** The warm pool never writes a longer lease, so one that ends later than that counts as none. */
export const isLeased = ({ keptUntil = -Infinity }: Instance, now: number): boolean =>
  keptUntil > now && keptUntil <= leaseEnd(now) + CLOCK_SKEW_MS;

/** When a lease that is given or renewed now ends. */
export const leaseEnd = (now: number): number => now + LONGEST_LEASE_MS;

/** A lease that was written more recently than this is not renewed, which spares a frequent schedule most of its writes. */
const RENEW_AFTER_MS = 5 * MINUTE_MS;

export const needsRenewal = (until: number | undefined, now: number): boolean =>
  until === undefined || Math.abs(leaseEnd(now) - until) >= RENEW_AFTER_MS;
