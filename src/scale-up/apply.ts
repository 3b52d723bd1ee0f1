import { dispatchKey, isRetry, type QueueRecord } from '../fleet/dispatch.js';
import type { Launcher } from '../launch/launcher.js';
import type { LaunchOrder, LaunchResult } from '../launch/result.js';
import type { JobRecord } from '../ledger/job-record.js';
import type { LedgerServices } from '../ledger/ledger.js';
import { mapConcurrently } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import { failed } from '../runtime/failure.js';
import { isTransient } from '../runtime/retry.js';
import { SCALE_UP_TIME } from '../runtime/time-budgets.js';
import type { ScaleUpSettings } from '../settings/handlers.js';
import { decisionFor, keepsMessage, type DispatchDecision } from './decision.js';
import { returnEarly } from './early-return.js';
import { sendRetryMessage } from './follow-up.js';
import { recordHistory } from './history.js';
import type { Admission, Copy, Plan, Snapshot } from './plan.js';
import { chargeRechecks } from './rechecks.js';

/** Everything that scale-up writes. */
export interface Apply {
  /** Decides the plan's admitted dispatches and its copies. */
  launch(plan: Plan, snapshot: Snapshot, deadline: Deadline): Promise<DispatchDecision[]>;
  record(decisions: DispatchDecision[], records: Map<number, JobRecord>, deadline: Deadline): Promise<unknown>;
  returnEarly(decisions: DispatchDecision[], batch: QueueRecord[], deadline: Deadline): Promise<void>;
  /** Whether the message goes back to the queue. The others are deleted. */
  keeps: (decision: DispatchDecision) => boolean;
}

/** For a dry run: the decisions are those of launches that all worked, and no message is consumed. */
export const SKIP_APPLY: Apply = {
  launch: async ({ admitted, copies }) => [
    ...copies.map(({ candidate, instanceId }) => decisionFor(candidate, 'duplicate', { instanceId })),
    ...admitted.map(({ candidate, demand, target }) => decisionFor(candidate, demand.reason, { target })),
  ],
  record: async () => {},
  returnEarly: async () => {},
  keeps: () => true,
};

export function createApply(services: LedgerServices<'queues'>, settings: ScaleUpSettings, launcher: Launcher): Apply {
  async function afterLaunch({ candidate, demand, target }: Admission, result: LaunchResult, deadline: Deadline) {
    if ('reason' in result) return decisionFor(candidate, result.reason, { error: result.error });
    const ownJobHasStarted = demand.reason === 'displaced-job' || demand.reason === 'displaced-unknown';
    const sent = !ownJobHasStarted && (await sendRetryMessage(services, settings, candidate, deadline));
    const detail = { target, instanceId: result.instanceId };
    if (!failed(sent))
      return decisionFor(candidate, demand.reason, { ...detail, retrySent: sent || undefined, error: demand.error });
    // The dispatch is kept only if sending again may work. When it comes back, `afterCopy` tries once more and deletes it.
    const isWorthATry = isTransient(sent) || sent.kind === 'deadline';
    return decisionFor(candidate, isWorthATry ? 'follow-up-failed' : demand.reason, { ...detail, error: sent.message });
  }

  /** The invocation that launched may have died before its follow-up, or failed to send it. */
  async function afterCopy(
    { candidate, instanceId, isOwnLaunch }: Copy,
    record: JobRecord | undefined,
    deadline: Deadline,
  ) {
    const wasSent = record?.launches.some((launch) => launch.instanceId === instanceId && launch.retrySent);
    const isOwed = candidate.redelivered && isOwnLaunch && !wasSent;
    const sent = isOwed && (await sendRetryMessage(services, settings, candidate, deadline));
    const detail = failed(sent) ? { error: sent.message } : { retrySent: sent || undefined };
    return decisionFor(candidate, 'duplicate', { instanceId, ...detail });
  }

  async function launchAdmitted(admitted: Admission[], { slots, records }: Snapshot, deadline: Deadline) {
    const reruns = await findSpotReruns(services, admitted, records, deadline);
    const orders = new Map(admitted.map((admission) => [orderFor(admission, reruns.has(admission)), admission]));
    const results = await launcher.launch([...orders.keys()], slots, SCALE_UP_TIME.launch(deadline));
    return mapConcurrently([...results], ([order, result]) => afterLaunch(orders.get(order)!, result, deadline));
  }

  return {
    async launch({ admitted, copies }, snapshot, deadline) {
      const [launched, copied] = await Promise.all([
        launchAdmitted(admitted, snapshot, deadline),
        mapConcurrently(copies, (copy) => afterCopy(copy, snapshot.records.get(copy.candidate.job.id), deadline)),
      ]);
      return [...copied, ...launched];
    },
    record: (decisions, records, deadline) =>
      Promise.all([
        recordHistory(services, settings, decisions, records, deadline),
        chargeRechecks(services, settings, decisions, deadline),
      ]),
    returnEarly: (decisions, batch, deadline) => returnEarly(services, settings, decisions, batch, deadline),
    keeps: keepsMessage,
  };
}

/** The jobs that we run again because they lost a spot instance. They must not lose a second one. */
async function findSpotReruns(
  { ledger }: LedgerServices<never>,
  admitted: Admission[],
  records: Snapshot['records'],
  deadline: Deadline,
): Promise<Set<Admission>> {
  const repeated = admitted.flatMap((admission) => {
    const { runId, runAttempt = 1 } = { ...records.get(admission.target.id), ...admission.demand.job };
    return runAttempt > 1 ? { admission, runKey: String(runId) } : [];
  });
  const reruns = await ledger.readMany(
    'rerun',
    repeated.map(({ runKey }) => runKey),
    deadline,
  );
  return new Set(repeated.filter(({ runKey }) => reruns.has(runKey)).map(({ admission }) => admission));
}

const orderFor = ({ candidate, target, customisation }: Admission, onDemand: boolean): LaunchOrder => ({
  key: dispatchKey(candidate.message),
  job: target,
  owner: candidate.owner,
  customisation,
  onDemand,
  // The job's first instance may have been a standby that EC2 could not start, and the others would fail in the same way.
  avoidsStandbys: isRetry(candidate.message),
});
