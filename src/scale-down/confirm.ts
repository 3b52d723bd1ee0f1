import { inEnvironment, LIVE_STATES, startedJobs, type Instance } from '../fleet/instance.js';
import type { Services } from '../fleet/ports.js';
import { SECOND_MS } from '../runtime/clock.js';
import { mapConcurrently } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed } from '../runtime/failure.js';
import { decide, type Rules } from './plan.js';
import { lookUpRunner } from './reading.js';
import { isRemoval, withFailure, type Verdict } from './verdict.js';

/** Evidence goes stale while a step waits; what takes longer is left to the next sweep. */
export const LONGEST_STEP_MS = 10 * SECOND_MS;

/** Reads each runner, then the tags, and decides again. The tags come last because the DELETE re-checks `busy`. */
export async function confirm(
  services: Services<'instances' | 'runners'>,
  rules: Rules,
  candidates: Verdict[],
  deadline: Deadline,
): Promise<Verdict[]> {
  const step = () => deadline.share(1 / 4).atMost(LONGEST_STEP_MS);
  const now = services.clock.now();
  const readBy = step();
  const reread = await mapConcurrently(candidates, async (candidate) => ({
    ...candidate,
    reading: await lookUpRunner(services.runners, candidate, readBy),
  }));
  const ids = candidates.map(({ instance }) => instance.id);
  const query = { ids, states: LIVE_STATES, tags: inEnvironment(rules.settings.environment) };
  const instances = await attempt(services.instances.describe(query, step()));

  return reread.map((candidate): Verdict => {
    if (failed(instances)) return withFailure(candidate, 'reading-failed', instances);
    const instance = instances.find(({ id }) => id === candidate.instance.id);
    if (!instance) return { ...candidate, reason: 'changed-meanwhile' };
    const fresh = decide({ ...candidate, instance }, { ...rules, now });
    if (!isRemoval(fresh)) return fresh;
    const same = fresh.reason === candidate.reason && !hasNewJob(instance, candidate.instance);
    return same ? { ...fresh, jobCheck: candidate.jobCheck } : { ...fresh, reason: 'changed-meanwhile' };
  });
}

function hasNewJob(now: Instance, before: Instance): boolean {
  const known = startedJobs(before).map((job) => job.id);
  return startedJobs(now).some((job) => !known.includes(job.id));
}
