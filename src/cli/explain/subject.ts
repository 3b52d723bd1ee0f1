import { parseJobKey, type JobRef } from '../../fleet/job.js';
import { instanceIdsIn } from '../../fleet/runner.js';
import { UsageError } from '../exit.js';

export interface RunRef {
  repository: string;
  id: number;
  /** Without one, it is the latest. */
  attempt?: number;
}

export type Subject = { job: JobRef } | { run: RunRef } | { instanceId: string };

/** A page of a repository, or its address in the API. */
const IN_REPOSITORY = /^(?:(?:\/api\/v3)?\/repos)?\/([\w-]+\/[\w.-]+)(\/.*)$/;
/** The second is the job's check run, which has the same id. */
const JOB_PATH = /^\/(?:actions\/runs\/\d+(?:\/attempts\/\d+)?\/job|runs|actions\/jobs)\/(\d{1,15})(?:\/|$)/;
/** Any page of a run stands for it. That includes GitHub's older `/jobs/N`, whose number is not the job's id. */
const RUN_PATH = /^\/actions\/runs\/(\d{1,15})(?:\/attempts\/([1-9]\d{0,3}))?(?:\/|$)/;

const WHAT_TO_PASS =
  'Pass the address of a workflow run or of a job, which has /actions/runs/ in it, or owner/repo#ID.';

/** What `explain` was asked about. An address is only read, and never fetched. */
export function readSubject(argument: string): Subject {
  // Chats and e-mails put these around a link.
  const text = argument.trim().replace(/^[<("'`]+|[>)"'`.,;]+$/g, '');
  const job = parseJobKey(text);
  if (job) return { job };

  const hasHost = /^[\w-]+(?:\.[\w-]+)+(?::\d+)?\//.test(text);
  const address = hasHost ? `https://${text}` : text;
  const isAddress = /^https?:\/\//i.test(address) && URL.canParse(address);
  const linked = isAddress && subjectAt(new URL(address));
  if (linked) return linked;

  const instanceId = instanceIdsIn(text).at(-1);
  if (instanceId) return { instanceId };
  if (isAddress) throw new UsageError(`${text} is not the address of one run or one job`, WHAT_TO_PASS);
  throw new UsageError(
    `${text} is not an instance id or a runner's name, nor a job`,
    'The first two end in an id such as i-0123456789abcdef0; "runnerctl status --instances" lists them.',
    WHAT_TO_PASS,
  );
}

function subjectAt({ pathname, searchParams }: URL): Subject | undefined {
  const [, repository, path = ''] = IN_REPOSITORY.exec(pathname) ?? [];
  if (!repository) return undefined;
  // A pull request's checks name the job in the query.
  const job = parseJobKey(`${repository}#${JOB_PATH.exec(path)?.[1] ?? searchParams.get('check_run_id')}`);
  if (job) return { job };
  const [, id, attempt] = RUN_PATH.exec(path) ?? [];
  return id ? { run: { repository, id: Number(id), ...(attempt && { attempt: Number(attempt) }) } } : undefined;
}
