// What is really so. The ports report a version of it that can be late or wrong; the checkers read only this.
import type { Tags } from '../../fleet/tags.js';
import type { HandlerName } from '../../settings/handlers.js';

export type Interval = [from: number, to: number];

/** A job as a workload describes it. Times count from the start of the run, and may be before it. */
export interface JobSpec {
  atMs: number;
  durationMs: number;
  repository: string;
  /** Besides the fleet's own. */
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
  /** No runner can start it sooner. */
  offeredAt: number;
  status: 'queued' | 'in_progress' | 'completed';
  ending?: 'success' | 'cancelled' | 'expired' | 'lost' | 'killed';
  machine?: Machine;
  runnerName?: string;
  startedAt?: number;
  endedAt?: number;
  flagFalse: Interval[];
  shownOffline: Interval[];
}

export interface TrueRunner {
  id: number;
  name: string;
  owner: string;
  labels: string[];
  ephemeral: boolean;
  online: boolean;
  everConnected: boolean;
  /** GitHub says busy until then, although no job runs. */
  stuckBusyUntil: number;
  machine?: Machine;
  job?: TrueJob;
}

export interface Machine {
  id: string;
  launchedAt: number;
  tags: Tags;
  /** EC2 shows nothing of it before this, and its tags can lag. */
  visibleAt: number;
  shownTags: Tags;
  protected?: boolean;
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

/** Told of what the control plane sees and does, as it happens. */
export interface Observer {
  reported?(runner: TrueRunner, busy: boolean, to: Invocation): void;
  deregistering?(runner: TrueRunner, by: Invocation): void;
  terminating?(machine: Machine, by: Invocation): void;
}
