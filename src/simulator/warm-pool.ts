import { MINUTE_MS } from '../runtime/clock.js';
import type { PoolEvent } from '../warm-pool/warm-pool.js';
import type { Setup } from './scenario.js';

export interface WarmPoolSchedule {
  periodMs: number;
  until: number;
  eventAt(now: number): PoolEvent;
  /** Whether any event asks for a standby. */
  hasStandby: boolean;
}

/** Undefined if the setup has no warm pool. */
export function warmPoolSchedule(setup: Setup): WarmPoolSchedule | undefined {
  const { poolSize = 0, warmPoolAt, startAt } = setup;
  if (!poolSize && !warmPoolAt) return undefined;
  const periodMs = warmPoolAt ? MINUTE_MS : 5 * MINUTE_MS;
  const endAt = startAt + setup.jobs.reduce((last, job) => Math.max(last, job.atMs), setup.warmPoolUntilMs ?? 0);
  const eventAt = (now: number): PoolEvent => (now > endAt ? { poolSize: 0 } : (warmPoolAt?.(now) ?? { poolSize }));
  let hasStandby = false;
  for (let at = startAt; at <= endAt && !hasStandby; at += periodMs) hasStandby = !!eventAt(at).standbySize;
  return { periodMs, until: endAt + (setup.warmPoolIsAbandoned ? 0 : periodMs), eventAt, hasStandby };
}
