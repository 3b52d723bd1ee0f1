// Reads jobs as GitHub's REST API gives them, and as `gh run view --json jobs` saves them.
import * as v from 'valibot';
import { isOwnerName } from '../../fleet/owner.js';
import { MINUTE_MS } from '../../runtime/clock.js';
import { parseIsoTime } from '../../runtime/iso-time.js';
import { UsageError } from '../exit.js';
import { forEachJsonValue } from './json-values.js';

/** GitHub's clocks disagree a little, so a job can end a second before it starts. */
const CLOCK_SKEW_MS = MINUTE_MS;
export const HOW_TO_SAVE = 'Save jobs with "runnerctl history", or with "gh run view RUN_ID --json jobs".';

export interface RecordedJob {
  /** Where the record stands in its file, for messages. */
  position: string;
  id: number | undefined;
  runId: number | undefined;
  repository: string | undefined;
  name: string | undefined;
  workflow: string | undefined;
  /** `gh run view` saves no labels. */
  labels: string[] | undefined;
  skipped: boolean;
  /** Missing if the job has not finished, or was skipped. */
  times?: JobTimes;
}

export interface JobTimes {
  queuedAt: number;
  /** Missing if the job was cancelled before it got a runner. */
  startedAt: number | undefined;
  completedAt: number;
  /** Whether the record says when the job was queued. If not, `queuedAt` is its start. */
  hasQueueTime: boolean;
  /** A re-run lists the jobs that it did not repeat once more, under new ids and with their old times. */
  carriedOver: boolean;
}

const A_TIME = 'a time with its zone, such as 2026-03-18T09:00:00Z';
/** What `gh` writes for a time that has not come yet. */
const isZeroTime = (value: unknown) => typeof value === 'string' && value.startsWith('0001-01-01');
const time = v.nullish(
  v.pipe(
    v.string(A_TIME),
    v.transform((text): unknown => (isZeroTime(text) ? null : parseIsoTime(text.replace(' ', 'T')))),
    v.nullable(v.number(A_TIME)),
  ),
);
const id = v.nullish(v.union([v.number(), v.pipe(v.string(), v.digits('a number'), v.transform(Number))], 'a number'));
const text = v.nullish(v.string('text'));
/** Names are only shown, so one of another type does not stop a replay. */
const name = v.fallback(text, undefined);

const savedJob = v.object({
  id,
  run_id: id,
  name,
  workflow_name: name,
  status: text,
  conclusion: text,
  created_at: time,
  started_at: time,
  completed_at: time,
  runner_name: text,
  labels: v.nullish(v.array(v.string('text'), 'a list')),
  url: text,
  run_url: text,
  html_url: text,
  // The names that `gh run view` uses.
  databaseId: id,
  startedAt: time,
  completedAt: time,
});

type SavedJob = v.InferOutput<typeof savedJob>;

/** A workflow run has one of these fields, in the API or in `gh`, and a job has none. */
const FIELDS_OF_A_RUN = ['workflow_runs', 'run_number', 'displayTitle', 'headSha', 'updatedAt', 'workflowDatabaseId'];

export function readJobRecords(content: string, fileName: string): RecordedJob[] {
  const records: RecordedJob[] = [];
  forEachJsonValue(content, fileName, (value, line) => {
    for (const [path, item] of itemsIn(value, '')) {
      records.push(readRecord(item, `${fileName}, record ${records.length + 1} (line ${line}${path && `, ${path}`})`));
    }
  });
  return records;
}

const isObject = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

/** Unwraps arrays, and objects that hold a list of `jobs`. */
function* itemsIn(value: unknown, path: string): Generator<[path: string, item: unknown]> {
  if (Array.isArray(value)) {
    for (const [index, item] of value.entries()) yield* itemsIn(item, `${path}[${index}]`);
  } else if (isObject(value) && Array.isArray(value.jobs)) {
    for (const [index, item] of value.jobs.entries()) yield [`${path}.jobs[${index}]`, item];
  } else yield [path, value];
}

const refusal = (position: string, problem: string, ...advice: string[]) =>
  new UsageError(`${position}: ${problem}`, ...advice);

function readRecord(item: unknown, position: string): RecordedJob {
  if (!isObject(item)) throw refusal(position, 'expected a job object', HOW_TO_SAVE);
  if (FIELDS_OF_A_RUN.some((field) => field in item)) {
    throw refusal(position, 'this is a workflow run, not a job', HOW_TO_SAVE);
  }
  if (typeof item.message === 'string' && !('id' in item)) {
    throw refusal(position, `this is an error from GitHub, not a job: ${item.message.slice(0, 200)}`);
  }
  const parsed = v.safeParse(savedJob, item, { abortEarly: true });
  if (!parsed.success) {
    const [issue] = parsed.issues;
    const got = JSON.stringify(issue.path?.at(-1)?.value).slice(0, 60);
    throw refusal(position, `${v.getDotPath(issue)} should be ${issue.message}, but is ${got}`);
  }

  const job = parsed.output;
  const url = job.url ?? job.run_url ?? job.html_url ?? '';
  const [, repository, kind, idInUrl] = /\/([^/]+\/[^/]+)\/actions\/(jobs|runs)\/(\d+)/.exec(url) ?? [];
  return {
    position,
    id: job.id ?? job.databaseId ?? undefined,
    runId: job.run_id ?? (kind === 'runs' ? Number(idInUrl) : undefined),
    repository: repository && isOwnerName(repository) ? repository : undefined,
    name: job.name ?? undefined,
    workflow: job.workflow_name ?? undefined,
    labels: job.labels ?? undefined,
    skipped: job.conclusion === 'skipped',
    times: isZeroTime(item.completedAt) ? undefined : readTimes(job, item, position),
  };
}

function readTimes(job: SavedJob, item: Record<string, unknown>, position: string): JobTimes | undefined {
  const fromGh = ['databaseId', 'startedAt', 'completedAt'].some((field) => field in item);
  const [startField, endField] = fromGh
    ? (['startedAt', 'completedAt'] as const)
    : (['started_at', 'completed_at'] as const);
  const { status, conclusion, created_at: createdAt, [startField]: startedAt, [endField]: completedAt } = job;
  if (conclusion === 'skipped') return undefined;

  // A job that a re-run carried over was "created" after it ran. Older GHES releases have no `created_at`.
  const queuedAt = Math.min(createdAt ?? Infinity, startedAt ?? Infinity);
  if (queuedAt === Infinity && !fromGh)
    throw refusal(position, 'it has neither created_at nor started_at', HOW_TO_SAVE);
  if (!completedAt) {
    const shouldHaveEnded = status === 'completed' || (!status && completedAt === undefined);
    if (shouldHaveEnded) throw refusal(position, `it has no ${endField}`);
    return undefined;
  }

  // GitHub gives a start time even to a job that never started. Only its runner, or else its steps, can tell.
  const hasNoRunner = fromGh
    ? Array.isArray(item.steps) && item.steps.length === 0
    : job.runner_name === null || job.runner_name === '';
  const cancelledInQueue = conclusion === 'cancelled' && (!startedAt || hasNoRunner);
  if (!cancelledInQueue && !startedAt) throw refusal(position, `it has no ${startField}`);
  const times = {
    queuedAt: queuedAt === Infinity ? completedAt : queuedAt,
    startedAt: cancelledInQueue ? undefined : startedAt!,
    completedAt,
    hasQueueTime: !!createdAt && createdAt <= (startedAt ?? Infinity) + CLOCK_SKEW_MS,
    carriedOver: !!createdAt && createdAt > completedAt,
  };
  if (completedAt < (times.startedAt ?? times.queuedAt) - CLOCK_SKEW_MS) {
    throw refusal(position, 'it was completed before it started');
  }
  return times;
}
