// A scale set is GitHub's own queue for one kind of runner. It assigns jobs to the set, and says how many wait.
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
