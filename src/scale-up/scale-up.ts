// One batch of dispatches: read it, observe, plan which to admit, and launch those.
import type { QueueEvent } from '../fleet/dispatch.js';
import type { Services } from '../fleet/ports.js';
import { Launcher } from '../launch/launcher.js';
import type { Report } from '../report/decision.js';
import { SECOND_MS } from '../runtime/clock.js';
import { mapConcurrently } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import { SCALE_UP_TIME } from '../runtime/time-budgets.js';
import type { ScaleUpSettings } from '../settings/handlers.js';
import { createApply, skipApply } from './apply.js';
import { readBatch, type Candidate } from './batch.js';
import { keepsMessage, type DispatchDecision } from './decision.js';
import { checkCandidates, observe } from './observe.js';
import { planAdmission, type Plan } from './plan.js';
import { Rechecks } from './rechecks.js';
import { decideWaiting } from './waiting.js';

/** With less, a look-up would fail open for lack of time alone, and boot a runner for a dead job. */
const SHORTEST_CHECK_MS = 3 * SECOND_MS;

/** Lambda's partial batch response: the messages that go back to the queue. */
export interface BatchResponse {
  batchItemFailures: { itemIdentifier: string }[];
}

export function createScaleUp(
  services: Services<'instances' | 'parameters' | 'queues' | 'runners' | 'jobs'>,
  settings: ScaleUpSettings,
): (event: QueueEvent, deadline: Deadline) => Promise<Report<DispatchDecision, BatchResponse>> {
  const { clock } = services;
  const launcher = new Launcher(services, settings, 'scaleUp');
  const rechecks = new Rechecks(services, settings);
  const apply = settings.dryRun ? skipApply : createApply(services, settings, launcher, rechecks);

  /** Plans again after each round of checks, because a dead job's dispatch passes its slot on to the next. */
  async function observeAndPlan(candidates: Candidate[], deadline: Deadline): Promise<Plan> {
    const planBy = SCALE_UP_TIME.plan(deadline);
    const snapshot = await observe(launcher, settings, candidates, {
      readBy: SCALE_UP_TIME.instances(planBy),
      launchBy: deadline,
    });
    for (let round = 1; ; round++) {
      const plan = planAdmission(candidates, snapshot, settings, clock.now());
      if (plan.toCheck.length === 0) return plan;
      const demands =
        round === 1 || planBy.remainingMs >= SHORTEST_CHECK_MS
          ? await checkCandidates(services, launcher, settings, plan.toCheck, planBy)
          : plan.toCheck.map((candidate) => [candidate, { reason: 'out-of-time' }] as const);
      for (const [candidate, demand] of demands) snapshot.demands.set(candidate, demand);
    }
  }

  async function serve(candidates: Candidate[], deadline: Deadline): Promise<DispatchDecision[]> {
    if (candidates.length === 0) return [];
    const plan = await observeAndPlan(candidates, deadline);
    const applied = await apply(plan, deadline);

    // A trial launch that worked has lifted the limit on the others.
    const trialWorked = applied.some(({ instanceId, target }) => instanceId && target);
    const released = plan.waiting.filter(({ afterTrial }) => afterTrial && trialWorked);
    const served = await serve(
      released.map(({ candidate }) => candidate),
      deadline,
    );

    const recheckBy = SCALE_UP_TIME.recheckOverdue(deadline);
    const waiting = await mapConcurrently(
      plan.waiting.filter((one) => !released.includes(one)),
      (one) => decideWaiting(services, settings, rechecks, one, recheckBy),
    );
    return [...plan.refused, ...waiting, ...applied, ...served];
  }

  return async (event, deadline) => {
    const batch = readBatch(event.Records, settings, clock.now());
    const decisions = [...batch.decisions, ...(await serve(batch.candidates, deadline))];
    const kept = decisions.filter((decision) => settings.dryRun || keepsMessage(decision));
    return {
      decisions: decisions.map((one) => ({ ...one, waitedMs: one.dispatch && clock.now() - one.dispatch.firstSeenAt })),
      sideDecisions: launcher.takeDiscards(),
      metrics: { DispatchesOverdue: decisions.filter(({ reason }) => reason === 'overdue').length },
      result: { batchItemFailures: kept.map(({ messageId }) => ({ itemIdentifier: messageId })) },
    };
  };
}
