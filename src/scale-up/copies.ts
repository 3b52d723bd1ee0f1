// Messages and webhooks come twice, and the reconciler can dispatch a job just as its webhook is redelivered.
import { dispatchKey, isRetry, type Dispatch } from '../fleet/dispatch.js';
import { standingClaims, type Slots } from '../launch/slots.js';
import { MINUTE_MS } from '../runtime/clock.js';
import type { Demand } from './demand.js';

/** A job is queued anew after an approval. A webhook's message sent this long after a launch is a new request, not a copy. */
const COPY_LAG_MS = 5 * MINUTE_MS;

/** An instance that was launched for a dispatch, and that has not ended. */
export interface StandingLaunch {
  instanceId: string;
  key: string | undefined;
  jobId: number | undefined;
  at: number;
}

/** From the instances' tags, and from the claims, since EC2 can be slow to show an instance or a tag. */
export function standingLaunches(slots: Slots, now: number): StandingLaunch[] {
  const tagged = slots.instances.flatMap(({ id, dispatch, launchedFor, launchedAt }) =>
    dispatch ? { instanceId: id, key: dispatch, jobId: launchedFor?.id, at: launchedAt } : [],
  );
  const claimed = [...standingClaims(slots, now)].flatMap(([key, { instanceId, jobId, at }]) =>
    instanceId ? { instanceId, key, jobId, at } : [],
  );
  return [...tagged, ...claimed];
}

/** The launch that has done what this dispatch asks for: one made by a copy of it, or for its job since it was sent. */
export function launchFor({ message, job, sentAt }: Dispatch, launches: StandingLaunch[]): StandingLaunch | undefined {
  const key = dispatchKey(message);
  return launches.find((launch) => {
    if (isRetry(message)) return launch.key === key || (launch.jobId === job.id && launch.at >= sentAt);
    return (launch.key === key || launch.jobId === job.id) && sentAt < launch.at + COPY_LAG_MS;
  });
}

/** The launch that has already replaced a displaced job's runner, as one by the reconciler can. */
export function replacementFor({ job, taken }: Demand, launches: StandingLaunch[]): StandingLaunch | undefined {
  if (!job || !taken) return undefined;
  return launches.find(
    ({ jobId, instanceId, at }) => jobId === job.id && instanceId !== taken.id && at > taken.launchedAt,
  );
}
