// A job's first dispatch comes from the webhook. This sends a later one, for a job that may have no runner coming.
import { parseDispatchKey } from '../fleet/dispatch.js';
import type { Pool } from '../fleet/pools.js';
import type { Services } from '../fleet/ports.js';
import type { JobRecord } from '../ledger/job-record.js';
import type { Deadline } from '../runtime/deadline.js';
import { toIsoTime } from '../runtime/iso-time.js';
import { routedMessage } from './route.js';

/** How many such dispatches the job has had. A launch can tell of some that this ledger has not seen. */
export function attemptsMade({ id, reconciledAt = [], launches }: JobRecord): number {
  const keys = launches.map(({ dispatch }) => parseDispatchKey(dispatch));
  return Math.max(reconciledAt.length, ...keys.map((key) => (key?.jobId === id ? (key.attempt ?? 0) : 0)));
}

export function dispatchAgain(
  { queues }: Services<'queues'>,
  job: JobRecord,
  pool: Pool,
  deadline: Deadline,
): Promise<void> {
  const routed = routedMessage({ ...job, labels: job.labels ?? [] }, job.ownerType ?? 'Organization', pool);
  const message = { ...routed, reconcileAttempt: attemptsMade(job) + 1, firstSeenAt: toIsoTime(job.createdAt) };
  return queues.send(pool.queueUrl, JSON.stringify(message), undefined, deadline);
}
