import { parseJobKey, type JobRef } from '../../fleet/job.js';
import { instanceIdsIn } from '../../fleet/runner.js';
import { UsageError } from '../exit.js';

/** The paths that name a job. Each captures the repository and the job's id. */
const JOB_PATHS = [
  /^\/([^/]+\/[^/]+)\/actions\/runs\/\d+\/job\/(\d+)\/?$/,
  // The address of the job's check run, which has the same id.
  /^\/([^/]+\/[^/]+)\/runs\/(\d+)\/?$/,
  /^(?:\/api\/v3)?\/repos\/([^/]+\/[^/]+)\/actions\/jobs\/(\d+)\/?$/,
];

const HOW_TO_NAME_A_JOB = 'Open the job on GitHub and copy its address, which ends in /job/ID, or pass owner/repo#ID.';

/** What `explain` was asked about. An address is only read, and never fetched. */
export function readSubject(argument: string): { job: JobRef } | { instanceId: string } {
  const text = argument.trim();
  const address = /^(?:https?:\/\/)?[\w-]+(?:\.[\w-]+)+(?::\d+)?(\/[^?#]*)|^https?:\/\/[^/]+(\/[^?#]*)/i.exec(text);
  const path = address?.[1] ?? address?.[2];
  const [, repository, id] = JOB_PATHS.map((pattern) => pattern.exec(path ?? '')).find(Boolean) ?? [];
  const job = parseJobKey(id ? `${repository}#${id}` : text);
  if (job) return { job };
  if (path?.includes('/actions/runs/')) {
    throw new UsageError(`${text} is the address of a workflow run, and not of one of its jobs`, HOW_TO_NAME_A_JOB);
  }

  const instanceId = instanceIdsIn(text).at(-1);
  if (instanceId) return { instanceId };
  throw new UsageError(
    `${text} is not an instance id or a runner's name, nor a job`,
    'The first two end in an id such as i-0123456789abcdef0; "runnerctl status" lists them.',
    HOW_TO_NAME_A_JOB,
  );
}
