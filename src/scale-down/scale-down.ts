import { isLive } from '../fleet/instance.js';
import type { Services } from '../fleet/ports.js';
import { BrokenSpans } from '../idle-confirmation/broken-spans.js';
import type { Census } from '../runtime/census.js';
import { SECOND_MS } from '../runtime/clock.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed } from '../runtime/failure.js';
import type { ScaleDownSettings } from '../settings/handlers.js';
import { sweepFailure } from './failure.js';
import { checkJobs } from './job-check.js';
import { removeLeftovers } from './leftovers.js';
import { breaksIdleSpan, writeMarks, type Marked } from './marks.js';
import { NeverOnline } from './never-online.js';
import { observe } from './observe.js';
import { plan, terminationCap } from './plan.js';
import { Remover } from './remove.js';
import { reportSweep } from './report.js';
import { isRemoval, stays, type SweepCategory, type Verdict } from './verdict.js';

const LAST_MARKS_MS = 2 * SECOND_MS;
const LEFTOVERS_MS = 10 * SECOND_MS;

export interface SweepReport {
  outcomes: Verdict[];
  census: Census<SweepCategory>;
  /** Set if the sweep could not do its job. */
  failure?: string;
}

export function createScaleDown(
  services: Services<'instances' | 'runners' | 'jobs'>,
  settings: ScaleDownSettings,
): (deadline: Deadline) => Promise<SweepReport> {
  const { clock } = services;
  const { dryRun } = settings;
  const spans = new BrokenSpans();
  const neverOnline = new NeverOnline();
  const rules = { settings, brokenAt: (instanceId: string) => spans.brokenAt(instanceId) };

  async function mark(verdicts: Verdict[], deadline: Deadline): Promise<Marked> {
    if (dryRun) return { outcomes: verdicts, staleIdleTags: 0 };
    for (const verdict of verdicts) if (breaksIdleSpan(verdict)) spans.break(verdict.instance.id, clock.now());
    return writeMarks(services, verdicts, deadline);
  }

  async function remove(candidates: Verdict[], cap: number, deadline: Deadline): Promise<Verdict[]> {
    const check = (onChecked?: (verdicts: Verdict[]) => void) =>
      checkJobs(services, settings, candidates, deadline.share(1 / 2), onChecked);
    if (dryRun || cap === 0) {
      let allowance = cap;
      const checked = cap === 0 ? candidates : await check();
      return checked.map((one) => (stays(one) || allowance-- > 0 ? one : { ...one, reason: 'termination-cap' }));
    }
    const remover = new Remover(services, rules, cap, deadline);
    const checked = await check((verdicts) => remover.add(verdicts.filter(isRemoval)));
    return [...checked.filter(stays), ...(await remover.outcomes())];
  }

  return async (deadline) => {
    const snapshot = await attempt(observe(services, settings, deadline.share(1 / 2)));
    if (failed(snapshot)) {
      spans.breakAll(clock.now());
      const census = reportSweep(services, settings, [], {});
      return { outcomes: [], census, failure: `could not list the instances: ${snapshot.message}` };
    }

    const planned = plan(snapshot.live, { ...rules, now: clock.now() });
    const [kept, removals] = await Promise.all([
      mark(planned.filter(stays), deadline),
      remove(
        planned.filter(isRemoval),
        terminationCap(settings, planned.filter(({ instance }) => isLive(instance)).length),
        deadline.sparing(LAST_MARKS_MS),
      ),
    ]);
    const spared = await mark(removals.filter(stays), deadline);
    const leftovers = await removeLeftovers(services, snapshot.terminated, dryRun, deadline.atMost(LEFTOVERS_MS));

    const removed = removals.filter(isRemoval);
    const outcomes = [...kept.outcomes, ...spared.outcomes, ...removed];
    const census = reportSweep(services, settings, outcomes, {
      RegistrationsRemoved: leftovers,
      InstancesNeverOnline: neverOnline.count(dryRun ? [] : removed, snapshot.terminated),
    });
    return {
      outcomes,
      census,
      failure: sweepFailure(planned, removals, outcomes, kept.staleIdleTags + spared.staleIdleTags),
    };
  };
}
