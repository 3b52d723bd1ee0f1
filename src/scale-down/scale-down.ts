// One sweep: observe the fleet, plan, check the jobs of the instances that would go, and apply.
import { brokenAt } from '../idle-confirmation/broken-spans.js';
import type { LedgerServices } from '../ledger/ledger.js';
import type { Report } from '../report/decision.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed } from '../runtime/failure.js';
import { SCALE_DOWN_TIME } from '../runtime/time-budgets.js';
import type { ScaleDownSettings } from '../settings/handlers.js';
import { createApply } from './apply.js';
import { isRemoval, stays, type InstanceDecision } from './decision.js';
import { sweepFailure } from './failure.js';
import { checkJobs } from './job-check.js';
import { describeLeftover, findLeftovers } from '../observe/leftovers.js';
import { observe, type Snapshot } from './observe.js';
import { plan, terminationCap, type PlanContext } from './plan.js';
import { RemovalQueue } from './removal-queue.js';
import { countDecisions } from './report.js';
import { isRequest } from './retirement.js';
import { isStandbyRemoval } from './standby.js';

export type SweepServices = LedgerServices<'instances' | 'runners' | 'jobs' | 'app'>;

export function createScaleDown(
  services: SweepServices,
  settings: ScaleDownSettings,
): (event: unknown, deadline: Deadline) => Promise<Report<InstanceDecision>> {
  const sweep = createSweep(services, settings);
  return async (_event, deadline) => {
    const snapshot = await attempt(observe(services, settings, SCALE_DOWN_TIME.observe(deadline)));
    if (!failed(snapshot)) return sweep(snapshot, deadline);
    await createApply(services, settings).breakAllSpans(deadline);
    return { decisions: [], metrics: countDecisions([]), failure: `could not list the instances: ${snapshot.message}` };
  };
}

/** The function that it returns does everything that follows the observation. */
export function createSweep(
  services: SweepServices,
  settings: ScaleDownSettings,
): (snapshot: Snapshot, deadline: Deadline) => Promise<Report<InstanceDecision>> {
  const { clock } = services;
  const apply = createApply(services, settings);

  async function checkAndRemove(
    planned: InstanceDecision[],
    { hasJobEvents }: Snapshot,
    context: PlanContext,
    deadline: Deadline,
  ) {
    const candidates = planned.filter((decision) => isRemoval(decision) && !isStandbyRemoval(decision));
    const cap = terminationCap(settings, planned) - planned.filter(isRequest).length;
    const queue = new RemovalQueue(
      (wave, by) => apply.remove({ ...context, now: clock.now() }, wave, by),
      cap,
      deadline,
    );
    // With no removal allowed, a job check would spend quota for nothing.
    if (cap === 0) {
      queue.add(candidates);
      return queue.finish();
    }
    const checkBy = SCALE_DOWN_TIME.jobCheck(deadline);
    const checked = await checkJobs(services, settings, candidates, checkBy, {
      hasJobEvents,
      onChecked: (some) => queue.add(some.filter(isRemoval)),
    });
    return [...checked.filter(stays), ...(await queue.finish())];
  }

  return async (snapshot, deadline) => {
    const context: PlanContext = { settings, now: clock.now(), brokenAt: (id) => brokenAt(snapshot.spans, id) };
    const planned = plan(snapshot.present, context);
    const [kept, runners, standbys] = await Promise.all([
      apply.mark(planned.filter(stays), deadline),
      checkAndRemove(planned, snapshot, context, SCALE_DOWN_TIME.removals(deadline)),
      apply.removeStandbys(planned.filter(isStandbyRemoval), SCALE_DOWN_TIME.removals(deadline)),
      snapshot.listings && apply.rememberListings(snapshot.listings, SCALE_DOWN_TIME.history(deadline)),
    ]);
    const candidates = [...runners, ...standbys];
    const spared = await apply.mark(candidates.filter(stays), deadline);
    const decisions = [...kept.decisions, ...spared.decisions, ...candidates.filter(isRemoval)];

    // The history comes first, because a leftover registration is the evidence that a boot failed.
    const failedBoots = await apply.recordHistory(
      { decisions, ended: snapshot.ended },
      SCALE_DOWN_TIME.history(deadline),
    );
    const leftovers = await apply.removeLeftovers(findLeftovers(snapshot.ended), SCALE_DOWN_TIME.leftovers(deadline));
    return {
      decisions,
      sideDecisions: leftovers.map(describeLeftover),
      metrics: {
        RegistrationsRemoved: leftovers.filter(({ result }) => result === 'removed').length,
        InstancesNeverOnline: failedBoots,
        ...countDecisions(decisions),
      },
      failure: sweepFailure({
        planned,
        candidates,
        decisions,
        staleIdleTags: kept.staleIdleTags + spared.staleIdleTags,
      }),
    };
  };
}
