import type { Deadline } from '../runtime/deadline.js';
import { withFacts, type JobFacts } from './job-record.js';
import type { LedgerServices } from './ledger.js';

/**
 * Merges news of a job, from an event or from a scan. A job that is not `ours` is recorded only if it is known already,
 * but its end still counts as a turn for the held jobs of its run.
 */
export async function recordJob(
  { ledger, clock }: LedgerServices<never>,
  job: JobFacts,
  { ours }: { ours: boolean },
  deadline: Deadline,
): Promise<void> {
  const endsATurn = job.status === 'completed' && job.runnerName !== undefined && job.runId !== undefined;
  await Promise.all([
    ledger.updateJob(job.id, (record) => (record || ours ? withFacts(record, job, clock.now()) : undefined), deadline),
    endsATurn &&
      ledger.update(
        'held-run',
        String(job.runId),
        (run) => {
          const isNews = run && !run.endedJobIds.includes(job.id) && (job.completedAt ?? Infinity) >= run.since;
          return isNews ? { ...run, endedJobIds: [...run.endedJobIds, job.id] } : undefined;
        },
        deadline,
      ),
  ]);
}
