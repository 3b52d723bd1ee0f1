import { dispatchKey, isLaterDispatch, type QueueRecord } from '../fleet/dispatch.js';
import type { Launcher } from '../launch/launcher.js';
import type { LaunchOrder, LaunchResult } from '../launch/result.js';
import type { LedgerServices } from '../ledger/ledger.js';
import { mapConcurrently } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import { failed } from '../runtime/failure.js';
import { isTransient } from '../runtime/retry.js';
import { SCALE_UP_TIME } from '../runtime/time-budgets.js';
import type { ScaleUpSettings } from '../settings/handlers.js';
import type { Candidate } from './batch.js';
import { decisionFor, keepsMessage, type DispatchDecision } from './decision.js';
import { returnEarly } from './early-return.js';
import { sendRetryMessage } from './follow-up.js';
import { recordHistory } from './history.js';
import type { Admission, Plan } from './plan.js';
import { chargeRechecks } from './rechecks.js';
import type { Snapshot } from './snapshot.js';

/** Everything that scale-up writes, but for the outcomes of boots, which the breakers keep as they read them. */
export interface Apply {
  /** Returns a decision for every dispatch of the plan. */
  launch(plan: Plan, snapshot: Snapshot, deadline: Deadline): Promise<DispatchDecision[]>;
  record(decisions: DispatchDecision[], snapshot: Snapshot, deadline: Deadline): Promise<unknown>;
  returnEarly(decisions: DispatchDecision[], batch: QueueRecord[], deadline: Deadline): Promise<void>;
  /** Whether the message goes back to the queue. The others are deleted. */
  keeps: (decision: DispatchDecision) => boolean;
}

const asPlanned = ({ candidate, job, reason, error }: Admission): DispatchDecision =>
  decisionFor(candidate, reason, { standsFor: job.id === candidate.job.id ? undefined : job, error });

/** For a dry run: the decisions are those of launches that all worked, and no message is consumed. */
export const SKIP_APPLY: Apply = {
  launch: async ({ admitted, decided }) => [...decided, ...admitted.map(asPlanned)],
  record: async () => {},
  returnEarly: async () => {},
  keeps: () => true,
};

export function createApply(services: LedgerServices<'queues'>, settings: ScaleUpSettings, launcher: Launcher): Apply {
  async function afterLaunch(
    admission: Admission,
    result: LaunchResult,
    deadline: Deadline,
  ): Promise<DispatchDecision> {
    const planned = asPlanned(admission);
    if ('reason' in result) return { ...planned, reason: result.reason, error: result.error };
    const launched = { instanceId: result.instanceId, isNeededAgain: admission.isNeededAgain, ...planned };
    if (planned.standsFor || planned.reason === 'displaced-unknown') return launched;

    const sent = await sendRetryMessage(services, settings, admission.candidate, deadline);
    if (!failed(sent)) return { retrySent: sent || undefined, ...launched };
    // The dispatch is kept only if sending again may work. When it comes back, `afterCopy` tries once more and deletes it.
    const isWorthATry = isTransient(sent) || sent.kind === 'deadline';
    return { ...launched, reason: isWorthATry ? 'follow-up-failed' : planned.reason, error: sent.message };
  }

  /** The invocation that launched may have died before it sent the retry message, or failed to send it. */
  async function afterCopy(decision: DispatchDecision, { observed }: Snapshot, deadline: Deadline) {
    const candidate = decision.dispatch as Candidate;
    if (decision.reason !== 'duplicate' || !candidate.redelivered) return decision;
    const launch = observed.view.jobs
      .get(candidate.job.id)!
      .launches.find((one) => one.instanceId === decision.instanceId);
    if (launch?.dispatch !== dispatchKey(candidate.message) || launch.retrySent) return decision;
    const sent = await sendRetryMessage(services, settings, candidate, deadline);
    return failed(sent) ? { ...decision, error: sent.message } : { ...decision, retrySent: sent || undefined };
  }

  async function launchAdmitted(admitted: Admission[], snapshot: Snapshot, deadline: Deadline) {
    const reruns = await findSpotReruns(services, admitted, deadline);
    const orders = admitted.map((admission) => orderFor(admission, reruns.has(admission)));
    const results = await launcher.launch(orders, snapshot, SCALE_UP_TIME.launch(deadline));
    return mapConcurrently([...orders.entries()], ([index, order]) =>
      afterLaunch(admitted[index]!, results.get(order)!, deadline),
    );
  }

  return {
    async launch({ admitted, decided }, snapshot, deadline) {
      const [others, launched] = await Promise.all([
        mapConcurrently(decided, (decision) => afterCopy(decision, snapshot, deadline)),
        launchAdmitted(admitted, snapshot, deadline),
      ]);
      return [...others, ...launched];
    },
    record: (decisions, snapshot, deadline) =>
      Promise.all([
        recordHistory(services, settings, decisions, snapshot, deadline),
        chargeRechecks(services, settings, decisions, deadline),
      ]),
    returnEarly: (decisions, batch, deadline) =>
      returnEarly(services, settings, decisions, batch, launcher.turns.launchesPerSecond, deadline),
    keeps: (decision) => keepsMessage(decision) || !!decision.isNeededAgain,
  };
}

/** The jobs that we run again because they lost a spot instance. They must not lose a second one. */
async function findSpotReruns(
  { ledger }: LedgerServices<never>,
  admitted: Admission[],
  deadline: Deadline,
): Promise<Set<Admission>> {
  const repeated = admitted.filter(({ job }) => (job.runAttempt ?? 1) > 1);
  const runIdOf = ({ job }: Admission) => String(job.runId);
  const reruns = await ledger.readMany('rerun', repeated.map(runIdOf), deadline);
  return new Set(repeated.filter((admission) => reruns.has(runIdOf(admission))));
}

const orderFor = ({ candidate, job, customisation, isTrial }: Admission, onDemand: boolean): LaunchOrder => ({
  dispatchKey: dispatchKey(candidate.message),
  job,
  owner: candidate.owner,
  customisation,
  isTrial,
  onDemand,
  // The job's first instance may have been a standby that EC2 could not start, and it should not risk that twice.
  avoidsStandbys: isLaterDispatch(candidate.message),
});
