// The true state of the world. What the ports report of it can be late or wrong, so the checkers read it directly.
import type { Tags } from '../../fleet/tags.js';
import type { HandlerName } from '../../wiring/handlers.js';

export type Interval = [from: number, to: number];

/** A job as a workload describes it. Times count from the start of the run, and may be before it. */
export interface JobSpec {
  atMs: number;
  durationMs: number;
  repository: string;
  /** What a report calls it. */
  name?: string;
  /** The labels that it asks for in addition to the fleet's own. */
  labels?: string[];
  /** Jobs with the same number share a workflow run. */
  run?: number;
  cancelAfterMs?: number;
  /** When its `queued` webhook arrives, if not at once. */
  webhookAtMs?: number;
  /** When GitHub reports its runner not busy, from the job's start. Without it, the faults decide. */
  flagFalseMs?: Interval[];
  /** GitHub keeps it queued and never gives it to a runner. */
  zombie?: boolean;
}

export interface TrueJob {
  id: number;
  runId: number;
  spec: JobSpec;
  labels: string[];
  createdAt: number;
  /** The earliest time at which a runner can start it. */
  offeredAt: number;
  status: 'queued' | 'in_progress' | 'completed';
  ending?: 'success' | 'cancelled' | 'expired' | 'lost' | 'killed';
  instance?: TrueInstance;
  runnerName?: string;
  startedAt?: number;
  endedAt?: number;
  /** When GitHub wrongly reports the job's runner as not busy. */
  reportedNotBusy: Interval[];
  /** When GitHub wrongly reports the job's runner as offline. */
  reportedOffline: Interval[];
}

export interface TrueRunner {
  id: number;
  name: string;
  owner: string;
  labels: string[];
  ephemeral: boolean;
  online: boolean;
  everConnected: boolean;
  /** GitHub reports the runner busy until this time, although it has no job. */
  stuckBusyUntil: number;
  instance?: TrueInstance;
  job?: TrueJob;
}

export interface TrueInstance {
  id: string;
  launchedAt: number;
  tags: Tags;
  /** EC2's API does not know of the instance before this time. */
  visibleAt: number;
  /** The tags as EC2's API reports them, which can lag behind `tags`. */
  reportedTags: Tags;
  /** Whether termination protection is on. */
  protected?: boolean;
  /** Whether it has booted and is polling SSM for its runner's token. */
  awaitsToken?: boolean;
  onlineAt?: number;
  hungAt?: number;
  runner?: TrueRunner;
  jobs: TrueJob[];
  endedAt?: number;
  endedBy?: HandlerName | 'itself' | 'spot';
}

/** One run of a handler. */
export interface Invocation {
  handler: HandlerName;
  startedAt: number;
  crashed: boolean;
  overlapped: boolean;
}

/** Is told what the control plane reads and does, as it happens. */
export interface Observer {
  reported?(runner: TrueRunner, busy: boolean, to: Invocation): void;
  deregistering?(runner: TrueRunner, by: Invocation): void;
  terminating?(instance: TrueInstance, by: Invocation): void;
}
