// What a batch adds to the ledger: the jobs' launches, what became of their dispatches, and what GitHub has said of them.
import { labelSetOf } from '../demand/class.js';
import { dispatchKey } from '../fleet/dispatch.js';
import { needsRunner } from '../fleet/job.js';
import { DISPATCH_HEARTBEAT_MS, factsOf, withFacts, withLaunch, type JobRecord } from '../ledger/job-record.js';
import type { LedgerServices } from '../ledger/ledger.js';
import { recordFoundJob } from '../ledger/record-job.js';
import { groupBy, mapConcurrently } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import type { ScaleUpSettings } from '../settings/handlers.js';
import { categoryOf, keepsMessage, type DispatchDecision } from './decision.js';
import type { Snapshot } from './snapshot.js';

export async function recordHistory(
  services: LedgerServices<never>,
  { environment }: ScaleUpSettings,
  decisions: DispatchDecision[],
  { observed: { view }, stored, checks }: Snapshot,
  deadline: Deadline,
): Promise<void> {
  const { ledger, clock } = services;
  const now = clock.now();

  function withDecision(record: JobRecord | undefined, job: JobRecord, decision: DispatchDecision): JobRecord {
    const { reason, error, instanceId, retrySent, rechecked, standsFor } = decision;
    const key = dispatchKey(decision.dispatch!.message);
    const waiting = keepsMessage(decision);
    const refused = categoryOf(reason) === 'invalid' || undefined;
    const check = checks.get(job.id);
    const labels = record?.labels ?? job.labels ?? (typeof check === 'object' ? check.labelsAtGitHub : undefined);
    // Among the statuses of a waiting job the last one written stands, and the record's may be newer than ours.
    const facts = Object.assign(factsOf(job), { status: record && !check ? undefined : job.status, labels });
    const decided: JobRecord = Object.assign(withFacts(record, facts, now), {
      environment,
      lastDecision: { at: now, reason, error: error?.slice(0, 500), waiting, refused, dispatch: standsFor && key },
      firstParkedAt: record?.firstParkedAt ?? (waiting ? now : undefined),
      recheckedAt: rechecked ? now : record?.recheckedAt,
    });
    if (!hasLaunched(decision) && !retrySent) return decided;
    const at = job.launches.find((launch) => launch.instanceId === instanceId)?.at ?? now;
    const labelSet = labelSetOf(job.labels ?? labels);
    return withLaunch(decided, { at, instanceId: instanceId!, dispatch: key, environment, labelSet, retrySent });
  }

  function isNews(decision: DispatchDecision, record: JobRecord | undefined): boolean {
    if (hasLaunched(decision) || decision.retrySent || decision.rechecked) return true;
    if (record && !needsRunner(record)) return false;
    // Another dispatch is launching for the job, so this one will stand for some other job when it comes back.
    if (decision.standsFor && decision.reason === 'launch-in-progress') return false;
    const last = record?.lastDecision;
    return !keepsMessage(decision) || !last?.waiting || now - last.at >= DISPATCH_HEARTBEAT_MS;
  }

  // Of several dispatches for one job, the one that has launched or still waits is the one that stands for it.
  const weight = (decision: DispatchDecision) => 2 * Number(hasLaunched(decision)) + Number(keepsMessage(decision));
  const byJob = groupBy(decisions, ({ standsFor, dispatch }) => (standsFor ?? dispatch!.job).id);
  await mapConcurrently([...byJob], async ([id, ofJob]) => {
    const [decision] = ofJob.sort((a, b) => weight(b) - weight(a));
    const job = view.jobs.get(id)!;
    if (isNews(decision, decision.standsFor ? job : stored.get(id)))
      await ledger.updateJob(id, (record) => withDecision(record, job, decision), deadline);
  });

  // A look-up has found that these no longer wait. Their events were lost, or the deployment gets none.
  const gone = [...checks.values()].flatMap((check) =>
    typeof check === 'object' && !needsRunner(check.job) ? check.job : [],
  );
  await mapConcurrently(gone, (job) => recordFoundJob(services, factsOf(job), { ours: true }, deadline));
}

const hasLaunched = ({ reason, instanceId }: DispatchDecision) =>
  instanceId !== undefined && (categoryOf(reason) === 'launched' || reason === 'follow-up-failed');
