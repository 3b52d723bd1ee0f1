import { DAY_MS, MINUTE_MS, SECOND_MS } from '../runtime/clock.js';

/** GitHub ends a job on a self-hosted runner after this long. */
export const LONGEST_JOB_MS = 5 * DAY_MS;

/** GitHub gives a runner this long to pick a job up. */
export const PICK_UP_MS = MINUTE_MS;

export interface JobRef {
  /** `owner/name` */
  repository: string;
  id: number;
  /** The first App's installation, where a webhook has named it. It is only a hint. */
  installationId?: number;
}

export interface Job extends JobRef {
  runId: number;
  /** `queued`, `waiting`, `pending`, `requested`, `in_progress` or `completed`; GitHub may add more. */
  status: string;
  labels: string[];
  createdAt: number;
  runnerName?: string;
  runAttempt?: number;
  /** These two are the workflow author's text. */
  name?: string;
  workflow?: string;
  /** GitHub sets this as soon as the job is queued, so it means a start only if there is a runner. */
  startedAt?: number;
  completedAt?: number;
  conclusion?: string;
}

export interface WorkflowRun {
  id: number;
  status: string;
  /** It counts from 1, and goes up with each re-run. */
  attempt?: number;
  conclusion?: string;
  workflowId?: number;
  /** What started it, such as `push`. */
  event?: string;
  branch?: string;
  commit?: string;
  /** The repository that holds the branch, which for a pull request can be a fork. */
  headRepository?: string;
}

export interface Repository {
  /** `owner/name` */
  name: string;
  pushedAt: number;
  /** Archived or disabled, so it runs no job. */
  dormant: boolean;
  isPublic?: boolean;
}

/** A status that we do not know counts as not started: that costs a boot, where the opposite strands a job. */
export const needsRunner = (job: Pick<Job, 'status'>): boolean =>
  job.status !== 'in_progress' && job.status !== 'completed';

/** GitHub gives whole seconds, by a clock of its own. */
const CLOCK_TOLERANCE_MS = 2 * SECOND_MS;

export const endedBefore = ({ completedAt }: Pick<Job, 'completedAt'>, at: number): boolean =>
  completedAt !== undefined && completedAt < at - CLOCK_TOLERANCE_MS;

export const jobKey = (job: JobRef): string => `${job.repository}#${job.id}`;

export function parseJobKey(text: string | undefined): JobRef | undefined {
  const match = /^([\w-]+\/[\w.-]+)#(\d{1,16})$/.exec(text ?? '');
  return match ? { repository: match[1]!, id: Number(match[2]) } : undefined;
}
