// What the ledger remembers of the spot instances that EC2 takes back. Whoever sees one first records it: the instance
// event handler, a sweep or the reconciler.
import type { Instance } from '../fleet/instance.js';
import { MOST_RUNNERS_PER_INSTANCE } from '../fleet/runner.js';
import { MINUTE_MS } from '../runtime/clock.js';
import type { Deadline } from '../runtime/deadline.js';
import type { LedgerServices } from './ledger.js';
import type { InstanceRecord, PoolRecord, ReclaimRecord } from './records.js';

/** Reclaims are counted over this time, and a pool that has had too many stays on demand for as long again. */
export const RECLAIM_PERIOD_MS = 30 * MINUTE_MS;
/** This is also the highest limit that a pool can set. */
const MAX_RECLAIMS_KEPT = 100;

/** Merges what is known of a reclaim. Without `warnedAt`, the instance has ended. */
export function withReclaim(
  known: ReclaimRecord | undefined,
  record: InstanceRecord,
  { endedAt, warnedAt }: Pick<Instance, 'endedAt'> & { warnedAt?: number },
  now: number,
): ReclaimRecord {
  // If no job event has come, the job that it was launched for is the likeliest.
  const jobs =
    record.jobs.length > 0 ? record.jobs.slice(0, MOST_RUNNERS_PER_INSTANCE) : [record.launchedFor ?? []].flat();
  const before = known ?? { instanceId: record.id, candidates: [] };
  const added = jobs.filter(({ id }) => !before.candidates.some((job) => job.id === id));
  const reclaim = {
    ...before,
    candidates: [...before.candidates, ...added.map(({ repository, id }) => ({ repository, id }))],
  };
  if (warnedAt !== undefined) return { ...reclaim, warnedAt: before.warnedAt ?? warnedAt };
  if (endedAt === undefined)
    return before.endedAt === undefined ? { ...reclaim, endedAt: now, seenLate: true } : reclaim;
  return { ...reclaim, endedAt: Math.min(endedAt, before.endedAt ?? Infinity), seenLate: undefined };
}

export async function recordReclaim(
  { ledger, clock }: LedgerServices<never>,
  record: InstanceRecord,
  news: Pick<Instance, 'endedAt'> & { warnedAt?: number },
  deadline: Deadline,
): Promise<void> {
  const now = clock.now();
  const at = news.warnedAt ?? news.endedAt ?? now;
  await Promise.all([
    ledger.update('reclaim', record.id, (known) => withReclaim(known, record, news, now), deadline),
    ledger.update('pool', record.environment, (pool = {}) => withPoolReclaim(pool, record.id, at, now), deadline),
  ]);
}

function withPoolReclaim(pool: PoolRecord, instanceId: string, at: number, now: number): PoolRecord {
  const recent = Object.entries({ [instanceId]: at, ...pool.reclaims })
    .filter(([, time]) => now - time < 2 * RECLAIM_PERIOD_MS)
    .sort(([, a], [, b]) => b - a);
  return { ...pool, reclaims: Object.fromEntries(recent.slice(0, MAX_RECLAIMS_KEPT)) };
}

/** Whether, within the last period, the pool has reached `limit` reclaims in one period. */
export function keepsBeingReclaimed({ reclaims = {} }: PoolRecord, limit: number, now: number): boolean {
  const times = Object.values(reclaims);
  const countUpTo = (end: number) => times.filter((at) => at <= end && end - at < RECLAIM_PERIOD_MS).length;
  return times.some((at) => now - at < RECLAIM_PERIOD_MS && countUpTo(at) >= limit);
}
