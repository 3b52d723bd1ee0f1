// One batch of dispatches: read it, observe, plan which to admit, and launch those.
import type { QueueEvent } from '../fleet/dispatch.js';
import { Launcher } from '../launch/launcher.js';
import type { LedgerServices } from '../ledger/ledger.js';
import type { Report } from '../report/decision.js';
import { SECOND_MS } from '../runtime/clock.js';
import type { Deadline } from '../runtime/deadline.js';
import { SCALE_UP_TIME } from '../runtime/time-budgets.js';
import type { ScaleUpSettings } from '../settings/handlers.js';
import { createApply, SKIP_APPLY } from './apply.js';
import { readBatch, type Candidate } from './batch.js';
import { decisionFor, type DispatchDecision } from './decision.js';
import { checkCandidates, observe } from './observe.js';
import { planAdmission, type Plan, type Snapshot } from './plan.js';
import { recheck } from './rechecks.js';

/** With less, a look-up would fail open for lack of time alone, and boot a runner for a dead job. */
const SHORTEST_CHECK_MS = 3 * SECOND_MS;

/** Lambda's partial batch response: the messages that go back to the queue. */
export interface BatchResponse {
  batchItemFailures: { itemIdentifier: string }[];
}

export function createScaleUp(
  services: LedgerServices<'instances' | 'parameters' | 'queues' | 'runners' | 'jobs'>,
  settings: ScaleUpSettings,
): (event: QueueEvent, deadline: Deadline) => Promise<Report<DispatchDecision, BatchResponse>> {
  const { clock } = services;
  const launcher = new Launcher(services, settings, 'scaleUp');
  const apply = settings.dryRun ? SKIP_APPLY : createApply(services, settings, launcher);

  /** Plans again after each round of checks, because a dead job's dispatch passes its slot on to the next. */
  async function checkAndPlan(candidates: Candidate[], snapshot: Snapshot, deadline: Deadline): Promise<Plan> {
    for (let round = 1; ; round++) {
      const plan = planAdmission(candidates, snapshot, settings, clock.now());
      if (plan.toCheck.length === 0) return plan;
      const demands =
        round === 1 || deadline.remainingMs >= SHORTEST_CHECK_MS
          ? await checkCandidates(services, launcher, settings, { ...snapshot, candidates: plan.toCheck }, deadline)
          : plan.toCheck.map((candidate) => [candidate, { reason: 'out-of-time' }] as const);
      for (const [candidate, demand] of demands) snapshot.demands.set(candidate, demand);
    }
  }

  async function serve(candidates: Candidate[], deadline: Deadline): Promise<DispatchDecision[]> {
    if (candidates.length === 0) return [];
    const planBy = SCALE_UP_TIME.plan(deadline);
    const snapshot = await observe(services, launcher, settings, candidates, {
      readBy: SCALE_UP_TIME.instances(planBy),
      launchBy: deadline,
    });
    const plan = await checkAndPlan(candidates, snapshot, planBy);
    const launched = await apply.launch(plan, snapshot, deadline);

    // A trial launch that worked has lifted the limit on the others, so they are served again below.
    const trialWorked = launched.some(({ instanceId, target }) => instanceId && target);
    const released = plan.waiting.filter(({ afterTrial }) => afterTrial && trialWorked);
    const waiting = plan.waiting
      .filter((one) => !released.includes(one))
      .map(({ candidate, reason, error }) => decisionFor(candidate, reason, { error }));

    const recheckBy = SCALE_UP_TIME.rechecks(deadline);
    const decisions = await recheck(
      services,
      settings,
      [...plan.refused, ...waiting, ...launched],
      snapshot.records,
      recheckBy,
    );
    await apply.record(decisions, snapshot.records, deadline);
    return [
      ...decisions,
      ...(await serve(
        released.map(({ candidate }) => candidate),
        deadline,
      )),
    ];
  }

  return async (event, deadline) => {
    const batch = readBatch(event.Records, settings, clock.now());
    const decisions = [...batch.decisions, ...(await serve(batch.candidates, deadline))];
    await apply.returnEarly(decisions, event.Records, deadline);
    return {
      decisions: decisions.map((one) => ({ ...one, waitedMs: one.dispatch && clock.now() - one.dispatch.firstSeenAt })),
      sideDecisions: launcher.takeDecisions(),
      metrics: { DispatchesOverdue: decisions.filter(({ reason }) => reason === 'overdue').length },
      result: {
        batchItemFailures: decisions.filter(apply.keeps).map(({ messageId }) => ({ itemIdentifier: messageId })),
      },
    };
  };
}
