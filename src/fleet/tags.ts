export const APPLICATION = 'github-action-runner';

/** Every EC2 tag that is read or written. They are stored data: a later release must still read each one. */
export const TAG = {
  application: 'ghr:Application',
  environment: 'ghr:environment',
  ownerType: 'ghr:Type',
  owner: 'ghr:Owner',
  createdBy: 'ghr:created_by',
  traceId: 'ghr:trace_id',
  namePrefix: 'ghr:runner_name_prefix',
  runnerId: 'ghr:github_runner_id',
  runnerLabels: 'ghr:runner_labels',
  bypassRemoval: 'ghr:bypass-removal',
  agent: 'ghr:agent',
  retire: 'ghr:retire',
  retireRefused: 'ghr:retire_refused',
  orphan: 'ghr:orphan',
  orphanSince: 'ghr:orphan_detected_at',
  idleSince: 'ghr:idle_detected_at',
  hungSince: 'ghr:offline_busy_detected_at',
  launchId: 'ghr:launch_id',
  launchedFor: 'ghr:launched_for',
  dispatch: 'ghr:dispatch',
  /** Followed by a job id. One key a job, because EC2 has no conditional write to keep a late event from winning. */
  startedJobPrefix: 'ghr:started_job:',
} as const;

export const CREATED_BY = { scaleUp: 'scale-up-lambda', pool: 'pool-lambda' } as const;

export type Tags = Record<string, string>;
