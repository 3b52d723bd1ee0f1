// What a batch adds to the jobs' records: their launches, and what became of their dispatches.
import { dispatchKey, type Dispatch } from '../fleet/dispatch.js';
import { isKnownToHaveStarted, withFacts, withLaunch, type JobRecord } from '../ledger/job-record.js';
import type { LedgerServices } from '../ledger/ledger.js';
import { MINUTE_MS } from '../runtime/clock.js';
import { mapConcurrently } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import type { ScaleUpSettings } from '../settings/handlers.js';
import { keepsMessage, type DispatchDecision, type DispatchReason } from './decision.js';

/** A dispatch that stays on the queue is recorded again this often, which tells the reconciler that it is not lost. */
const HEARTBEAT_MS = 5 * MINUTE_MS;

/** The status that a decision shows its job to have. Events and scans supply the rest, if they come. */
const STATUS_SHOWN: Partial<Record<DispatchReason, string>> = {
  'run-finished': 'completed',
};

export async function recordHistory(
  { ledger, clock }: LedgerServices<never>,
  { environment }: ScaleUpSettings,
  decisions: DispatchDecision[],
  records: Map<number, JobRecord>,
  deadline: Deadline,
): Promise<void> {
  const now = clock.now();

  function withDecision(record: JobRecord | undefined, dispatch: Dispatch, decision: DispatchDecision): JobRecord {
    const { reason, error } = decision;
    const { labels, repoOwnerType: ownerType } = dispatch.message;
    const facts = {
      ...dispatch.job,
      labels: record?.labels ?? labels ?? undefined,
      ownerType,
      createdAt: dispatch.firstSeenAt,
    };
    const waiting = keepsMessage(decision);
    return {
      ...withFacts(record, { ...facts, status: STATUS_SHOWN[reason] }, now),
      environment,
      lastDecision: { at: now, reason, error: error?.slice(0, 500), waiting },
      firstParkedAt: record?.firstParkedAt ?? (waiting ? now : undefined),
      recheckedAt: decision.rechecked ? now : record?.recheckedAt,
    };
  }

  function withItsLaunch(
    record: JobRecord,
    dispatch: Dispatch,
    { instanceId, retrySent }: DispatchDecision,
  ): JobRecord {
    const at = record.launches.find((launch) => launch.instanceId === instanceId)?.at ?? now;
    return withLaunch(record, { at, instanceId: instanceId!, dispatch: dispatchKey(dispatch.message), retrySent });
  }

  await mapConcurrently(decisions, async (decision) => {
    const { dispatch, target, instanceId, retrySent } = decision;
    if (!dispatch) return;
    const launchedFor = instanceId ? (target ?? (retrySent ? dispatch.job : undefined)) : undefined;
    if (launchedFor && launchedFor.id !== dispatch.job.id) {
      const addLaunch = (record?: JobRecord) => withItsLaunch(withFacts(record, launchedFor, now), dispatch, decision);
      await ledger.updateJob(launchedFor.id, addLaunch, deadline);
    }
    const isOwnLaunch = launchedFor?.id === dispatch.job.id;
    if (!isOwnLaunch && !isNews(decision, records.get(dispatch.job.id), now)) return;
    await ledger.updateJob(
      dispatch.job.id,
      (record) => {
        const decided = withDecision(record, dispatch, decision);
        return isOwnLaunch ? withItsLaunch(withFacts(decided, launchedFor, now), dispatch, decision) : decided;
      },
      deadline,
    );
  });
}

function isNews(decision: DispatchDecision, record: JobRecord | undefined, now: number): boolean {
  if (decision.rechecked) return true;
  if (isKnownToHaveStarted(record)) return false;
  const last = record?.lastDecision;
  return !keepsMessage(decision) || !last?.waiting || now - last.at >= HEARTBEAT_MS;
}
