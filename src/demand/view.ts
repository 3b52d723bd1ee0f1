import type { Scope } from '../fleet/owner.js';
import type { ObservedInstance } from '../fleet/reading.js';
import type { JobRecord } from '../ledger/job-record.js';
import type { Claim, HeldRunRecord, InstanceRecord } from '../ledger/records.js';

/** What a handler knows of one pool's jobs and runners. It may know little: each part can be filled in as it is needed. */
export interface PoolView {
  environment: string;
  scope: Scope;
  bootTimeMs: number;
  /** Each runner takes one job. It is absent where the runners are read, and say so themselves. */
  ephemeral?: boolean;
  /**
   * Whether `jobs` has every job that waits, and the instances show the jobs that start on them. If not, a runner is counted
   * only for the job that it was launched for, because it may have been taken by one that we have not heard of.
   */
  knowsEveryJob: boolean;
  /** By id: the jobs that wait, and any others that have been read. One that has started shows whose runner it took. */
  jobs: Map<number, JobRecord>;
  /** By id, without the standbys that nobody has claimed. */
  fleet: Map<string, ObservedInstance>;
  instanceRecords: Map<string, InstanceRecord>;
  /** By owner key: the claims whose instances `fleet` may not have yet. */
  claims: Map<string, Claim[]>;
  /** By `runKey`. */
  heldRuns: Map<string, HeldRunRecord>;
}
