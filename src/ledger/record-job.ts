import { needsRunner } from '../fleet/job.js';
import { instanceIdsIn } from '../fleet/runner.js';
import type { StartedJob } from '../fleet/tags.js';
import type { Deadline } from '../runtime/deadline.js';
import { failed, type Failure } from '../runtime/failure.js';
import { withStartedJob } from './instance-record.js';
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

/** For news that no event has brought. Unrecorded, the job would count as waiting, and its runner as free. */
export async function recordFoundJob(
  services: LedgerServices<never>,
  facts: JobFacts,
  whose: { ours: boolean },
  deadline: Deadline,
): Promise<void> {
  await recordJob(services, facts, whose, deadline);
  const { repository, id, runnerName, startedAt = services.clock.now() } = facts;
  await recordStartOn(services, runnerName, { repository, id, startedAt }, deadline);
}

/** Adds the job to the record of the runner's instance, if there is one. */
export async function recordStartOn(
  { ledger }: LedgerServices<never>,
  runnerName: string | undefined,
  job: StartedJob,
  deadline: Deadline,
): Promise<void> {
  for (const id of instanceIdsIn(runnerName))
    await ledger.update('instance', id, (record) => record && withStartedJob(record, job), deadline);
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
