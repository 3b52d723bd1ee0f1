import type { LaunchBasis } from '../launch/launcher.js';
import type { NoTurn } from '../launch/turns.js';
import type { JobRecord } from '../ledger/job-record.js';
import type { JobCheck } from '../observe/job-state.js';
import type { Failure } from '../runtime/failure.js';
import type { Candidate } from './batch.js';

/** What scale-up knows while it decides a batch. It starts with what is cheap to read, and the plan asks for the rest. */
export interface Snapshot extends LaunchBasis {
  /** The records of the dispatches' own jobs, as the ledger had them. */
  stored: Map<number, JobRecord>;
  /** For each account, in lower case, whose dispatches cannot all get a turn in time: how many can, and why no more. */
  turnLimits: Map<string, { count: number; reason: NoTurn }>;
  /** The answers so far, by the key of their question. */
  checks: Map<number, JobCheck | 'out-of-time'>;
  instancesRead: Map<string, Failure | undefined>;
  bootsRead: Set<string>;
  isShutOut: Map<string, boolean>;
}

/** Something that the plan depends on, and that costs a request to find out. */
export type Question =
  | { about: 'job'; job: JobRecord; candidate: Candidate }
  | { about: 'instance'; id: string }
  | { about: 'boots'; classKey: string }
  | { about: 'access'; repository: string; candidate: Candidate };
