// What is known of the instances and jobs of a period, whichever source told of them.
import { isInFleet, isLive, type InstanceDescription } from '../../fleet/instance.js';
import type { Usage } from '../../fleet/usage.js';
import type { InstanceRecord } from '../../ledger/records.js';
import { historyOf, type Accounts } from '../records/instance-history.js';

export interface JobHistory {
  repository: string;
  workflow?: string;
  name?: string;
  createdAt?: number;
  startedAt: number;
  completedAt?: number;
  /** The last event said that it is in progress. */
  isInProgress?: boolean;
  runnerName?: string;
}

export interface ReportedInstance extends Pick<InstanceDescription, 'id' | 'launchedAt' | 'type' | 'market' | 'zone'> {
  /** It is undefined for an instance that only a job names, if that job was not sent to a pool. */
  environment: string | undefined;
  owner?: string;
  /** The best source that knows it. With `job`, it is known only as the name of a job's runner. */
  source: 'ledger' | 'ec2' | 'logs' | 'job';
  /** The repository of the job that it was launched for. */
  launchedFor?: string;
  standby?: InstanceRecord['standby'];
  usage?: Usage[];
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

/** Keeps the few fields that the report uses. The jobs of an instance with a record are added from their own records. */
export function toReported(id: string, accounts: Accounts): ReportedInstance {
  const { stored, described } = accounts;
  const history = historyOf(id, accounts);
  const { environment, owner, launchedAt, type, market, zone, launchedFor, standby, usage, onlineAt, lastSeenAt, end } =
    history;
  const isStoppedStandby = described && isInFleet(described) && !isLive(described);
  return {
    id,
    environment,
    owner,
    source: stored ? 'ledger' : described ? 'ec2' : 'logs',
    launchedAt: launchedAt!,
    type,
    market,
    zone,
    launchedFor: launchedFor?.repository,
    standby: isStoppedStandby
      ? { ...standby, stoppedAt: standby?.stoppedAt ?? described.endedAt ?? launchedAt }
      : standby,
    usage,
    onlineAt,
    endedAt: end?.at,
    lastSeenAt,
    isLive: described && isInFleet(described),
    hasAllJobs: stored !== undefined,
    jobs: [],
  };
}

/** By instance id. */
export type Histories = Map<string, ReportedInstance>;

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
