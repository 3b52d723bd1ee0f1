// What is known of the instances and jobs of a period, whichever source told of them.
import type { InstanceDescription } from '../../fleet/instance.js';
import type { InstanceRecord } from '../../ledger/records.js';

export interface JobHistory {
  repository: string;
  workflow?: string;
  createdAt?: number;
  startedAt: number;
  completedAt?: number;
  /** The last event said that it is in progress. */
  isInProgress?: boolean;
  runnerName?: string;
}

export interface InstanceHistory extends Pick<InstanceDescription, 'id' | 'launchedAt' | 'type' | 'market' | 'zone'> {
  /** It is undefined for an instance that only a job names, if that job was not sent to a pool. */
  environment: string | undefined;
  /** The best source that knows it. With `job`, it is known only as the name of a job's runner. */
  source: 'ledger' | 'ec2' | 'logs' | 'job';
  /** The repository of the job that it was launched for. */
  launchedFor?: string;
  standby?: InstanceRecord['standby'];
  onlineAt?: number;
  endedAt?: number;
  /** The last time that a log line showed it running. */
  lastSeenAt?: number;
  /** EC2 lists it as pending or running, or as a standby that waits. */
  isLive?: boolean;
  /** Every job that it ran is in `jobs`, so the rest of its time was booting or idle. */
  hasAllJobs: boolean;
  jobs: JobHistory[];
}

/** By instance id. */
export type Histories = Map<string, InstanceHistory>;

/** What the report had to leave out or to estimate. The keys are fields of the JSON output. */
export const noGaps = () => ({
  instancesWithoutEnd: 0,
  instancesWithoutRecord: 0,
  instancesWithUnknownJobs: 0,
  standbysWithoutDiskSize: 0,
  jobsWithoutEnd: 0,
  jobsWithoutStart: 0,
  jobsWithoutWait: 0,
  jobsOnOtherRunners: 0,
  jobsStillQueued: 0,
});

export type Gaps = ReturnType<typeof noGaps>;
