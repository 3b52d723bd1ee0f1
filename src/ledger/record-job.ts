import { needsRunner } from '../fleet/job.js';
import type { Deadline } from '../runtime/deadline.js';
import { failed, type Failure } from '../runtime/failure.js';
import { runKey, withFacts, type JobFacts, type JobRecord } from './job-record.js';
import type { LedgerServices } from './ledger.js';
import type { HeldRunRecord } from './records.js';

/**
 * Merges news of a job, from an event, a look-up or a scan, and returns the failure if it could not be stored.
 * A job that is not `ours` is recorded only if it is known already, but its end can still let a held job of its run go.
 */
export async function recordJob(
  { ledger, clock }: LedgerServices<never>,
  facts: JobFacts,
  { ours }: { ours: boolean },
  deadline: Deadline,
): Promise<Failure | undefined> {
  const now = clock.now();
  const merge = (record?: JobRecord) => (record || ours ? withFacts(record, facts, now) : undefined);
  const stored = await ledger.updateJob(facts.id, merge, deadline);
  if (failed(stored)) return stored;
  const job = stored ?? withFacts(undefined, facts, now);
  if (needsRunner(job) || !job.runnerName || !(job.held || job.status === 'completed')) return undefined;
  const run = await ledger.update('held-run', runKey(job), (known) => known && withProgress(known, job, now), deadline);
  return failed(run) ? run : undefined;
}

function withProgress(run: HeldRunRecord, job: JobRecord, now: number): HeldRunRecord {
  const { id, held, status, startedAt = now, completedAt = now } = job;
  const hasStarted = held !== undefined && startedAt >= run.failedAt && !run.startedJobIds.includes(id);
  const hasEnded = status === 'completed' && completedAt >= run.failedAt && !run.endedJobIds.includes(id);
  return {
    ...run,
    ...(hasStarted && { startedJobIds: [...run.startedJobIds, id] }),
    ...(hasEnded && { endedJobIds: [...run.endedJobIds, id], lastEndAt: Math.max(run.lastEndAt ?? 0, completedAt) }),
  };
}
