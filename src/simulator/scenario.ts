import { MINUTE_MS } from '../runtime/clock.js';
import type { Environment } from '../settings/parse.js';
import type { Random } from './random.js';
import type { TERRAFORM_MODULES } from './terraform.js';
import type { JobSpec } from './world/truth.js';
import type { WorldOptions } from './world/world.js';

export const DEFAULT_SWEEP_EVERY_MS = MINUTE_MS;

export interface PoolSpec {
  key: string;
  /** The labels of its runners. */
  labels: string[];
  /** On top of the setup's settings. */
  settings?: Environment;
}

export interface Setup extends Omit<WorldOptions, 'seed'> {
  jobs: JobSpec[];
  /** Whether there is a DynamoDB table. Default: yes. */
  ledger?: boolean;
  /** Whose timeouts, concurrency and queues the functions have. Default: ours. */
  module?: keyof typeof TERRAFORM_MODULES;
  /** How many scale-ups of a pool run at once. Default: the module's number with a table, and one without. */
  scaleUpConcurrency?: number;
  /** Pools besides the default one. A job belongs to the first pool that has all its labels. */
  otherPools?: PoolSpec[];
  /** Makes the default pool a scale set of this owner. Its jobs must then ask for the set's name. */
  scaleSet?: { owner: string; mustAcquire?: boolean };
  /** Whether a pool takes only the jobs whose labels it all has. Default: yes. */
  exactMatch?: boolean;
  buildQueueDelayMs?: number;
  /** On top of the scenario's settings, and under the user's. */
  settings?: Environment;
  /** Settings for scale-down alone, on top of `settings`. */
  scaleDownSettings?: Environment;
  /** Idle runners that are there at the start. */
  runners?: { owner: string; ageMs: number }[];
  /** Repositories that run no job, but that a scan must visit. */
  quietRepositories?: string[];
  /** Default: a minute. */
  sweepEveryMs?: number;
  /** Default: five minutes, which is also the longest that the bound on a job's wait allows for. */
  reconcileEveryMs?: number;
  /** Whether `in_progress` and `completed` events reach the webhook. Default: yes. */
  jobEvents?: boolean;
  /** Whether the reconciler is deployed. Default: yes. */
  reconciler?: boolean;
  /** Whether the instance event handler is deployed. Default: no. */
  instanceEvents?: boolean;
  /** A warm pool, topped up until the last job has been queued. */
  poolSize?: number;
  /** The warm pool's event at each time, in place of `poolSize`. It runs every minute until the last job has been queued. */
  warmPoolAt?: (now: number) => { poolSize: number; standbySize?: number };
  /** Keeps the warm pool until this long after the start, if the last job is queued before then. */
  warmPoolUntilMs?: number;
  /** After the last job the warm pool's schedule just ends. Default: its last event sets both sizes to 0. */
  warmPoolIsAbandoned?: boolean;
  /** The default pool bakes. It needs a table. */
  baking?: BakingPlan;
}

/** Times count from the start of the run. */
export interface BakingPlan {
  /** When baking is turned off, which takes the pool's bake function away. */
  untilMs: number;
  hooksChangeAtMs?: number[];
  /** Every job that runs during a bake copies the tags of the bake's instance to its own. */
  jobsForgeTags?: boolean;
}

export interface Scenario {
  title: string;
  description: string;
  settings: Environment;
  /** The comparison that makes the scenario's point: the protection off, then on. */
  compare?: { name: string; values: string[] };
  build(random: Random): Setup;
}
