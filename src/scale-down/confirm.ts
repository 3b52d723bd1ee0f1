import type { Instance } from '../fleet/instance.js';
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
  const query = { ids, tags: inEnvironment(context.settings.environment) };
  const instances = await attempt(services.instances.describe(query, SCALE_DOWN_TIME.confirmationRead(deadline)));

  return reread.map((candidate, index): InstanceDecision => {
    if (failed(instances)) return withFailure(candidate, 'reading-failed', instances);
    const instance = instances.find(({ id }) => id === candidate.instance.id);
    if (!instance) return { ...candidate, reason: 'changed-meanwhile' };
    // EC2 may not show a warning that was tagged a moment ago.
    const spotWarnedAt = instance.spotWarnedAt ?? candidate.instance.spotWarnedAt;
    const fresh = decide({ instance: { ...instance, spotWarnedAt }, reading: candidate.reading }, context);
    // Its agent has only just announced itself. The next sweep asks it, within that sweep's cap.
    if (isRequest(fresh)) return { ...fresh, reason: 'changed-meanwhile', retiringAs: undefined };
    if (!isRemoval(fresh)) return fresh;
    return isUnchanged(fresh, candidates[index]!)
      ? { ...fresh, jobCheck: candidate.jobCheck }
      : { ...fresh, reason: 'changed-meanwhile' };
  });
}

/** The job check was made for the earlier decision, and says nothing about another one. */
const isUnchanged = (fresh: InstanceDecision, before: InstanceDecision) =>
  fresh.reason === before.reason &&
  fresh.idleSince === before.idleSince &&
  fresh.overruled === before.overruled &&
  !hasConnected(fresh, before) &&
  !hasNewJob(fresh.instance, before.instance);

const hasConnected = ({ reading: fresh }: InstanceDecision, { reading: before }: InstanceDecision) =>
  before.runners.some(
    ({ id, neverConnected }) => neverConnected && fresh.runners.some((now) => now.id === id && !now.neverConnected),
  );

const hasNewJob = (fresh: Instance, before: Instance) =>
  fresh.startedJobs.some(({ id }) => !before.startedJobs.some((known) => known.id === id));
