import type { Environment } from '../settings/parse.js';
import type { Random } from './random.js';
import type { FaultPlan } from './world/faults.js';
import type { Interval, JobSpec } from './world/truth.js';

export interface Setup {
  startAt: number;
  jobs: JobSpec[];
  faults?: FaultPlan;
  /** On top of the scenario's settings, and under the user's. */
  settings?: Environment;
  /** The same, for scale-down alone. */
  scaleDownSettings?: Environment;
  /** Idle runners that are there at the start. */
  runners?: { owner: string; ageMs: number }[];
  /** Repositories that run no job, but that a scan must visit. */
  quietRepositories?: string[];
  /** Default: a minute. */
  sweepEveryMs?: number;
  buildQueueDelayMs?: number;
  bootMs?: Interval;
  /** How often a runner is given another job than the oldest that it could take. */
  outOfTurn?: number;
  /** Whether job starts are tagged on instances. Default: yes. */
  jobEvents?: boolean;
  /** A warm pool, topped up until the last job has been queued. */
  poolSize?: number;
  /** How long a job that has just started can go unseen. Default: the time from the job check to the DELETE. */
  blindMs?: number;
}

export interface Scenario {
  title: string;
  description: string;
  settings: Environment;
  /** The comparison that makes the scenario's point: the protection off, then on. */
  compare?: { name: string; values: string[] };
  build(random: Random): Setup;
}
