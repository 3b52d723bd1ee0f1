import type { Services } from '../fleet/ports.js';
import { BrokenSpans } from '../idle-confirmation/broken-spans.js';
import type { Census } from '../runtime/census.js';
import { SECOND_MS } from '../runtime/clock.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed } from '../runtime/failure.js';
import type { ScaleDownSettings } from '../settings/handlers.js';
import { checkJobs } from './job-check.js';
import { removeLeftovers } from './leftovers.js';
import { breaksIdleSpan, writeMarks } from './marks.js';
import { observe } from './observe.js';
import { plan, terminationCap } from './plan.js';
import { removeInstances } from './remove.js';
import { reportSweep } from './report.js';
import { isRemoval, type SweepCategory, type Verdict } from './verdict.js';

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
  const spans = new BrokenSpans();
  const rules = { settings, brokenAt: (instanceId: string) => spans.brokenAt(instanceId) };

  /** Settles instances that stay. */
  async function mark(verdicts: Verdict[], problems: string[], deadline: Deadline): Promise<Verdict[]> {
    if (settings.dryRun) return verdicts;
    for (const verdict of verdicts) if (breaksIdleSpan(verdict)) spans.break(verdict.instance.id, clock.now());
    const { all, staleIdleTags } = await writeMarks(services, verdicts, deadline);
    if (staleIdleTags > 0) problems.push(`${staleIdleTags} idle tag(s) could not be cleared`);
    const denied = [...all.values()].find(({ kind }) => kind === 'denied');
    if (denied) problems.push(denied.message);
    return verdicts.map((verdict) => {
      const failure = all.get(verdict.instance.id);
      return failure ? { ...verdict, reason: 'tagging-failed', error: failure.message } : verdict;
    });
  }

  async function remove(
    candidates: Verdict[],
    cap: number,
    problems: string[],
    deadline: Deadline,
  ): Promise<Verdict[]> {
    const checked = cap === 0 ? candidates : await checkJobs(services, settings, candidates, deadline.share(1 / 2));
    const cleared = checked.filter(isRemoval);
    const spared = mark(
      checked.filter((verdict) => !isRemoval(verdict)),
      problems,
      deadline,
    );
    if (settings.dryRun) {
      const capped = cleared.map((verdict, index): Verdict =>
        index < cap ? verdict : { ...verdict, reason: 'termination-cap' },
      );
      return [...(await spared), ...capped];
    }
    const { outcomes, denied } = await removeInstances(services, rules, cleared, cap, deadline.sparing(LAST_MARKS_MS));
    const removed = outcomes.filter(isRemoval);
    if (denied && removed.length === 0) problems.push(denied.message);
    const stayed = await mark(
      outcomes.filter((verdict) => !isRemoval(verdict)),
      problems,
      deadline,
    );
    return [...(await spared), ...stayed, ...removed];
  }

  return async (deadline) => {
    const snapshot = await attempt(observe(services, settings, deadline.share(1 / 2)));
    if (failed(snapshot)) {
      spans.breakAll(clock.now());
      const census = reportSweep(services, settings, [], []);
      return { outcomes: [], census, failure: `could not list the instances: ${snapshot.message}` };
    }

    const verdicts = plan(snapshot.live, { ...rules, now: clock.now() });
    const problems = blindness(verdicts);
    const settled = await Promise.all([
      mark(
        verdicts.filter((verdict) => !isRemoval(verdict)),
        problems,
        deadline,
      ),
      remove(verdicts.filter(isRemoval), terminationCap(settings, verdicts.length), problems, deadline),
    ]);
    const leftovers = await removeLeftovers(
      services,
      snapshot.terminated,
      settings.dryRun,
      deadline.atMost(LEFTOVERS_MS),
    );

    const outcomes = settled.flat();
    return {
      outcomes,
      census: reportSweep(services, settings, outcomes, leftovers),
      failure: problems.join('; ') || undefined,
    };
  };
}

function blindness(verdicts: Verdict[]): string[] {
  const failures = verdicts.filter(({ owner }) => owner).map(({ reading }) => reading.failure);
  return failures.length > 0 && failures.every(Boolean) ? [`could not read any runner: ${failures[0]!.message}`] : [];
}
