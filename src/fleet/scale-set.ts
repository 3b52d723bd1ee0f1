// A scale set is GitHub's own queue for one kind of runner. It assigns jobs to the set, and says how many wait.
import * as v from 'valibot';
import { hasAllLabels } from './labels.js';
import { ownerKey, serves, type Owner } from './owner.js';

/** How a pool names its set. The name is also the one label that the set's jobs ask for. */
export interface ScaleSetName {
  name: string;
  owner: Owner;
}

export interface ScaleSetSpec extends ScaleSetName {
  runnerGroup: string;
  disableAutoUpdate: boolean;
}

export interface ScaleSet extends ScaleSetName {
  /** A set that vanishes and is made again gets a new one. */
  id: number;
}

/** A set as GitHub shows it. */
export interface ScaleSetState extends ScaleSet {
  disableAutoUpdate: boolean;
  /** The jobs that are assigned to it and have not started. It can stick high, or read zero. */
  count?: number;
}

/** A job that GitHub has assigned to a set. The protocol does not give the id that REST and the webhooks use. */
export interface AssignedJob {
  /** A job gets a new one each time that it is assigned. */
  key: string;
  repository: string;
  runId: number;
  assignedAt: number;
}

export type SetNews =
  /** GitHub Enterprise Server offers a job first, and assigns it once it is acquired. */
  | { type: 'available'; requestId: number }
  | { type: 'assigned'; job: AssignedJob }
  | { type: 'started' | 'completed'; job: AssignedJob; runnerName?: string };

export interface SetMessage {
  id: number;
  /** As in `ScaleSetState`. */
  count?: number;
  news: SetNews[];
  /** It is full, so later news may still be in the queue. */
  hasMore: boolean;
}

export const scaleSetKey = ({ owner, name }: ScaleSetName): string => `${ownerKey(owner)} ${name.toLowerCase()}`;

export const describeScaleSet = ({ owner, name }: ScaleSetName): string => `${name} of ${owner.name}`;

export const takesJob = (set: ScaleSetName, job: { repository: string; labels: string[] }): boolean =>
  job.labels.length > 0 && hasAllLabels([set.name], job.labels) && serves(set.owner, job.repository);

const whole = v.pipe(v.number(), v.safeInteger(), v.minValue(0));

const dispatchSchema = v.object({
  scaleSet: v.object({ id: whole, name: v.string(), owner: v.string() }),
  count: whole,
  jobs: v.array(v.object({ key: v.string(), repository: v.string(), runId: whole, assignedAt: v.number() })),
  /** Jobs have been waiting without a break since then. */
  waitingSince: v.number(),
  at: v.number(),
});

/** The listener's message to scale-up: what it knew of the waiting jobs at the time `at`. */
export type SetDispatch = v.InferOutput<typeof dispatchSchema>;

/** Undefined for any other message. */
export function parseSetDispatch(body: string): SetDispatch | undefined {
  const parsed = body.includes('"scaleSet"') && v.safeParse(v.pipe(v.string(), v.parseJson(), dispatchSchema), body);
  return parsed && parsed.success ? parsed.output : undefined;
}
