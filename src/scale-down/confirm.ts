import { LIVE_STATES, type Instance } from '../fleet/instance.js';
import type { Services } from '../fleet/ports.js';
import { inEnvironment } from '../fleet/tags.js';
import { lookUpRunner } from '../observe/runner-lookup.js';
import { mapConcurrently } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed } from '../runtime/failure.js';
import { SCALE_DOWN_TIME } from '../runtime/time-budgets.js';
import { isRemoval, withFailure, type InstanceDecision } from './decision.js';
import { decide, type PlanContext } from './plan.js';
import { WAVE_SIZE } from './removal-queue.js';
import { isRequest } from './retirement.js';

/** Reads each runner, then the tags, and decides again. The tags come last because the DELETE re-checks `busy`. */
export async function confirm(
  services: Services<'instances' | 'runners'>,
  context: PlanContext,
  candidates: InstanceDecision[],
  deadline: Deadline,
): Promise<InstanceDecision[]> {
  const readBy = SCALE_DOWN_TIME.confirmationRead(deadline);
  const reread = await mapConcurrently(
    candidates,
    async (candidate) => ({ ...candidate, reading: await lookUpRunner(services.runners, candidate, readBy) }),
    WAVE_SIZE,
  );
  const ids = candidates.map(({ instance }) => instance.id);
  const query = { ids, states: LIVE_STATES, tags: inEnvironment(context.settings.environment) };
  const instances = await attempt(services.instances.describe(query, SCALE_DOWN_TIME.confirmationRead(deadline)));

  return reread.map((candidate): InstanceDecision => {
    if (failed(instances)) return withFailure(candidate, 'reading-failed', instances);
    const instance = instances.find(({ id }) => id === candidate.instance.id);
    if (!instance) return { ...candidate, reason: 'changed-meanwhile' };
    const fresh = decide({ instance, reading: candidate.reading }, context);
    // Its agent has only just announced itself. The next sweep asks it, within that sweep's cap.
    if (isRequest(fresh)) return { ...fresh, reason: 'changed-meanwhile', retiringAs: undefined };
    if (!isRemoval(fresh)) return fresh;
    const isUnchanged = fresh.reason === candidate.reason && !hasNewJob(instance, candidate.instance);
    return isUnchanged ? { ...fresh, jobCheck: candidate.jobCheck } : { ...fresh, reason: 'changed-meanwhile' };
  });
}

const hasNewJob = (fresh: Instance, before: Instance) =>
  fresh.startedJobs.some(({ id }) => !before.startedJobs.some((known) => known.id === id));
