// A scale set's dispatch is a reason to look, like any other: scale-up counts the set's runners, asks GitHub how many jobs
// wait now, and launches the shortfall. The listener sends another every minute, so none has to stay on the queue for long.
import { allowanceOf, underWay } from '../demand/breaker.js';
import { labelSetOfScaleSet } from '../demand/class.js';
import { isFarShort, judgeCount, shortfallOfSet, supplyOfSet, wantsOf, type Waiting } from '../demand/scale-set.js';
import { isOnItsWay, type Supply } from '../demand/shortfall.js';
import type { QueueRecord } from '../fleet/dispatch.js';
import { parseOwner } from '../fleet/owner.js';
import { describeScaleSet, type ScaleSet } from '../fleet/scale-set.js';
import { parseSetDispatch, type SetDispatch } from '../fleet/set-dispatch.js';
import type { Launcher, LaunchServices } from '../launch/launcher.js';
import type { LaunchOrder } from '../launch/result.js';
import type { LedgerServices } from '../ledger/ledger.js';
import { stillWaiting } from '../observe/assigned-jobs.js';
import { freeSlots } from '../observe/pool.js';
import { UNCUSTOMISED } from '../routing/customisation.js';
import { MINUTE_MS, SECOND_MS } from '../runtime/clock.js';
import { groupBy, mapConcurrently } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed } from '../runtime/failure.js';
import { SCALE_UP_TIME } from '../runtime/time-budgets.js';
import type { ScaleUpSettings } from '../settings/handlers.js';
import { keepsMessage, type DispatchDecision, type DispatchReason } from './decision.js';
import { classOfSet, setFleetReader } from './set-fleet.js';

/** By now the listener has sent a later dispatch, or the jobs have started. */
const OUTDATED_MS = 3 * MINUTE_MS;
/** A dispatch that meets a limit comes back this soon, until the listener's next run takes over. */
const RETURN = { afterSeconds: 15, untilAgeMs: 45 * SECOND_MS };

type Services = LaunchServices & LedgerServices<'jobs' | 'queues'>;
type Conclusion = Pick<DispatchDecision, 'reason' | 'instanceId' | 'error'>;

export interface SetCandidate {
  record: QueueRecord;
  dispatch: SetDispatch;
  set: ScaleSet;
}

/** Separates the scale sets' dispatches from the jobs'. */
export function splitBatch(records: QueueRecord[]): { ofSets: SetCandidate[]; ofJobs: QueueRecord[] } {
  const ofSets = records.flatMap((record) => {
    const dispatch = parseSetDispatch(record.body);
    const owner = dispatch && parseOwner(dispatch.scaleSet.owner);
    return dispatch && owner ? { record, dispatch, set: { ...dispatch.scaleSet, owner } } : [];
  });
  return { ofSets, ofJobs: records.filter((record) => !ofSets.some((one) => one.record === record)) };
}

/** The function that it returns gives a decision for each launch and for each cause of a wait, and the messages to keep. */
export function createSetServer(services: Services, settings: ScaleUpSettings, launcher: Launcher) {
  const { clock } = services;
  const readFleet = setFleetReader(services, launcher);

  /** A count that is far short of the jobs that the set has named is believed only if the jobs API agrees. */
  async function countWaiting(
    { set, dispatch }: SetCandidate,
    count: number,
    supply: Supply[],
    deadline: Deadline,
  ): Promise<Waiting> {
    const { jobs, waitingSince: since } = dispatch;
    if (!isFarShort(count, jobs)) return { count, jobs: jobs.slice(Math.max(0, jobs.length - count)), since };
    const mayLaunch = jobs.length > supply.filter(isOnItsWay).length;
    const confirmed = mayLaunch ? await stillWaiting(services, set, jobs, deadline) : jobs;
    return { count: Math.max(count, confirmed.length), jobs: confirmed, since };
  }

  async function serve(candidate: SetCandidate, deadline: Deadline): Promise<Conclusion[]> {
    const { set, dispatch } = candidate;
    const key = classOfSet(set);
    const planBy = SCALE_UP_TIME.plan(deadline);
    const [observed, breakers] = await Promise.all([
      launcher.observer.observeFleet(set.owner, SCALE_UP_TIME.instances(planBy)),
      launcher.breakers.read([key], planBy),
    ]);
    if (observed.pool.pause) return [{ reason: 'pool-paused' }];
    // A count says nothing without the runners that are there already.
    if (observed.failure) return [{ reason: 'slots-unknown', error: observed.failure.message }];
    const fleet = await readFleet(set, observed, SCALE_UP_TIME.setRunners(planBy));

    // The count is read last. A runner that takes a job in between then hides one job for a moment, and costs no boot.
    const state = await attempt(services.scaleSets.get(set, planBy));
    if (failed(state))
      return [{ reason: state.kind === 'not-found' ? 'set-outdated' : 'github-unavailable', error: state.message }];
    const supply = supplyOfSet(observed.view, key, clock.now());
    const waiting = await countWaiting(candidate, state.count ?? dispatch.count, supply, planBy);

    const known = breakers.get(key)!;
    const doubt = judgeCount(known.doubt, waiting, observed.view, key, clock.now());
    if (doubt && doubt !== known.doubt) await launcher.breakers.doubt(key, doubt, planBy);
    const { wants, doubted } = wantsOf(waiting, doubt, key, clock.now());
    const missing = shortfallOfSet(wants, supply).uncovered.length;
    const waits: Conclusion[] = doubted > 0 ? [{ reason: 'set-count-doubted' }] : [];
    if (missing === 0) return doubted > 0 ? waits : [{ reason: 'set-served' }];

    breakers.set(key, await launcher.breakers.addBoots(key, fleet, known, planBy));
    const allowance = allowanceOf(breakers.get(key), underWay(supply, key), clock.now());
    const free = Math.max(0, freeSlots(observed, set.owner, settings.maximumCount));
    const allowed = Math.min(missing, free, allowance?.count ?? Infinity);
    if (allowed < missing && allowed === free) waits.push({ reason: 'at-maximum' });
    else if (allowed < missing) waits.push({ reason: allowance!.reason as DispatchReason, error: allowance!.error });

    const orders = Array.from({ length: allowed }, (): LaunchOrder => ({
      owner: set.owner,
      customisation: UNCUSTOMISED,
      scaleSet: set,
      dispatchKey: labelSetOfScaleSet(set),
      isTrial: allowance !== undefined,
    }));
    const results =
      settings.dryRun || allowed === 0
        ? orders.map(() => ({}))
        : (await launcher.launch(orders, { observed, breakers }, SCALE_UP_TIME.launch(deadline))).values();
    const outcomes = [...results].map((result): Conclusion => ({ reason: 'set-short', ...result }));
    const refusals = groupBy(
      outcomes.filter(({ reason }) => reason !== 'set-short'),
      ({ reason }) => reason,
    );
    const launches = outcomes.filter(({ reason }) => reason === 'set-short');
    return [...launches, ...[...refusals.values()].map(([first]) => first), ...waits];
  }

  async function returnSoon(records: QueueRecord[], deadline: Deadline): Promise<void> {
    const messages = records.flatMap(({ receiptHandle }) =>
      receiptHandle ? { receiptHandle, seconds: RETURN.afterSeconds } : [],
    );
    // If this fails, the listener's next run comes first.
    if (settings.earlyReturnQueueUrl && messages.length > 0)
      await attempt(services.queues.returnAfter(settings.earlyReturnQueueUrl, messages, deadline));
  }

  return async (
    candidates: SetCandidate[],
    deadline: Deadline,
  ): Promise<{ decisions: DispatchDecision[]; kept: string[] }> => {
    const again: QueueRecord[] = [];
    const decisionOn = ({ record, set }: SetCandidate, conclusion: Conclusion): DispatchDecision => ({
      messageId: record.messageId,
      scaleSet: describeScaleSet(set),
      ...conclusion,
    });
    const bySet = groupBy(candidates, ({ set }) => classOfSet(set));
    const decisions = await mapConcurrently([...bySet.values()], async (ofSet) => {
      const [latest, ...earlier] = ofSet.reverse().sort((a, b) => b.dispatch.at - a.dispatch.at) as typeof ofSet;
      const ageMs = clock.now() - latest.dispatch.at;
      const conclusions: Conclusion[] =
        ageMs < OUTDATED_MS ? await serve(latest, deadline) : [{ reason: 'set-outdated' }];
      const own = conclusions.map((conclusion) => decisionOn(latest, conclusion));
      if (ageMs < RETURN.untilAgeMs && own.some(keepsMessage)) again.push(latest.record);
      return [...own, ...earlier.map((one) => decisionOn(one, { reason: 'duplicate' }))];
    });
    if (!settings.dryRun) await returnSoon(again, deadline);
    const kept = settings.dryRun ? candidates.map(({ record }) => record) : again;
    return { decisions: decisions.flat(), kept: kept.map(({ messageId }) => messageId) };
  };
}
