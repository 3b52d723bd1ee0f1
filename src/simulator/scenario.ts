import { MINUTE_MS } from '../runtime/clock.js';
import type { Environment } from '../settings/parse.js';
import type { Random } from './random.js';
import type { JobSpec } from './world/truth.js';
import type { WorldOptions } from './world/world.js';

export const DEFAULT_SWEEP_EVERY_MS = MINUTE_MS;

export interface Setup extends Omit<WorldOptions, 'seed'> {
  jobs: JobSpec[];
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
