// A team's own jobs, as `gh api` saves them.
import * as v from 'valibot';
import { hasAllLabels } from '../../fleet/labels.js';
import { isOwnerName } from '../../fleet/owner.js';
import { DAY_MS, MINUTE_MS } from '../../runtime/clock.js';
import { groupBy } from '../../runtime/collections.js';
import { parseIsoTime, toIsoTime } from '../../runtime/iso-time.js';
import type { PastJob } from '../../simulator/index.js';
import { UsageError } from '../exit.js';
import { counted } from '../format.js';
import { HISTORY_LIMITS } from '../help.js';
import { jsonValues } from './json-values.js';

/** GitHub's clocks disagree a little: a job can end a second before it starts. */
const CLOCK_SKEW_MS = MINUTE_MS;
const HOW_TO_SAVE = 'Save jobs with: gh api --paginate repos/OWNER/REPO/actions/runs/RUN_ID/jobs';

const A_TIME = 'a time with its zone, such as 2026-03-18T09:00:00Z';
const time = v.nullish(
  v.pipe(
    v.string(A_TIME),
    v.transform((text): unknown => parseIsoTime(text.replace(' ', 'T'))),
    v.number(A_TIME),
  ),
);
const id = v.nullish(v.union([v.number(), v.pipe(v.string(), v.digits('a number'), v.transform(Number))], 'a number'));
const text = v.nullish(v.string('text'));

const jobRecord = v.object({
  id,
  run_id: id,
  status: text,
  conclusion: text,
  created_at: time,
  started_at: time,
  completed_at: time,
  runner_name: text,
  labels: v.nullish(v.array(v.string('text'), 'a list'), []),
  url: text,
  run_url: text,
  html_url: text,
});

type JobRecord = v.InferOutput<typeof jobRecord> & { queuedAt: number; position: string };

export interface History {
  jobs: PastJob[];
  /** How many records were left out, by cause. */
  leftOut: Record<string, number>;
}

/** Keeps the jobs that have all of `labels`. */
export function parseHistory(content: string, name: string, labels: string[] = []): History {
  const records: JobRecord[] = [];
  for (const { value, line } of jsonValues(content, name)) {
    for (const [path, item] of itemsIn(value, '')) {
      records.push(readRecord(item, `${name}, record ${records.length + 1} (line ${line}${path && `, ${path}`})`));
    }
  }

  const seen = new Set<number>();
  const byCause = groupBy(records, (record) => {
    if (!hasAllLabels(record.labels, labels)) return 'with other labels';
    if (!record.completed_at) return 'unfinished';
    if (record.conclusion === 'skipped') return 'skipped';
    if (!record.id) return undefined;
    return seen.has(record.id) ? 'repeated' : void seen.add(record.id);
  });
  const kept = byCause.get(undefined);
  byCause.delete(undefined);
  const leftOut = Object.fromEntries([...byCause].map(([cause, some]) => [cause!, some.length]));
  if (!kept) {
    throw records.length > 0
      ? new UsageError(`${name} holds no job to replay: ${describeLeftOut(leftOut)}`)
      : new UsageError(`${name} holds no job`, HOW_TO_SAVE);
  }
  checkSpan(kept);
  return { jobs: toPastJobs(kept), leftOut };
}

export const describeLeftOut = (leftOut: History['leftOut']): string =>
  Object.entries(leftOut)
    .map(([cause, count]) => `${count} ${cause}`)
    .join(', ');

const isObject = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

/** Unwraps a page, and an array of jobs or of pages. */
function* itemsIn(value: unknown, path: string): Generator<[path: string, item: unknown]> {
  if (Array.isArray(value) && !path) {
    for (const [index, item] of value.entries()) yield* itemsIn(item, `[${index}]`);
  } else if (isObject(value) && Array.isArray(value.jobs)) {
    for (const [index, item] of value.jobs.entries()) yield [`${path}.jobs[${index}]`, item];
  } else yield [path, value];
}

function readRecord(item: unknown, position: string): JobRecord {
  const refuse = (problem: string, ...advice: string[]) => new UsageError(`${position}: ${problem}`, ...advice);
  if (!isObject(item)) throw refuse('expected a job object', HOW_TO_SAVE);
  if ('workflow_runs' in item || 'run_number' in item) throw refuse('this is a workflow run, not a job', HOW_TO_SAVE);
  if (typeof item.message === 'string' && !('id' in item)) {
    throw refuse(`this is an error from GitHub, not a job: ${item.message.slice(0, 200)}`);
  }

  const parsed = v.safeParse(jobRecord, item, { abortEarly: true });
  if (!parsed.success) {
    const [issue] = parsed.issues;
    const got = JSON.stringify(issue.path?.at(-1)?.value).slice(0, 60);
    throw refuse(`${v.getDotPath(issue)} should be ${issue.message}, but is ${got}`);
  }
  const { status, created_at, started_at, completed_at } = parsed.output;
  // A job that a re-run carries over was "created" after it ran, and older GHES releases have no such field.
  const queuedAt = Math.min(created_at ?? Infinity, started_at ?? Infinity);
  if (queuedAt === Infinity) throw refuse('it has neither created_at nor started_at', HOW_TO_SAVE);
  if (!completed_at && (status === 'completed' || (!status && completed_at === undefined))) {
    throw refuse('it has no completed_at');
  }
  const record = { ...parsed.output, queuedAt, position };
  if (!completed_at || record.conclusion === 'skipped') return record;
  if (gotRunner(record) && !started_at) throw refuse('it has no started_at');
  if (completed_at < (gotRunner(record) ? started_at! : queuedAt) - CLOCK_SKEW_MS) {
    throw refuse('it was completed before it started');
  }
  return record;
}

/** `started_at` is set even on a job that never started, so only the runner tells. */
const gotRunner = ({ conclusion, runner_name, started_at }: JobRecord) =>
  conclusion !== 'cancelled' || (!!started_at && runner_name !== null && runner_name !== '');

/** Every simulated minute costs a sweep, so one wrong date would run for hours. */
function checkSpan(records: JobRecord[]): void {
  const first = records.reduce((a, b) => (b.queuedAt < a.queuedAt ? b : a));
  const last = records.reduce((a, b) => (b.completed_at! > a.completed_at! ? b : a));
  const days = Math.ceil((last.completed_at! - first.queuedAt) / DAY_MS);
  if (days <= HISTORY_LIMITS.days) return;
  throw new UsageError(
    `the jobs span ${counted(days, 'day')}, and the limit is ${HISTORY_LIMITS.days}`,
    `The first is ${first.position}, at ${toIsoTime(first.queuedAt)}.`,
    `The last is ${last.position}, at ${toIsoTime(last.completed_at!)}.`,
  );
}

function toPastJobs(records: JobRecord[]): PastJob[] {
  const durationOf = (record: JobRecord) => Math.max(0, record.completed_at! - record.started_at!);
  const durations = records.filter(gotRunner).map(durationOf);
  const medianMs = durations.sort((a, b) => a - b)[durations.length >> 1] ?? MINUTE_MS;
  return records.map((record) => ({
    createdAt: record.queuedAt,
    repository: repositoryOf(record),
    runId: record.run_id ?? undefined,
    ...(gotRunner(record)
      ? { durationMs: durationOf(record) }
      : { durationMs: medianMs, cancelledAfterMs: Math.max(0, record.completed_at! - record.queuedAt) }),
  }));
}

function repositoryOf({ url, run_url, html_url }: JobRecord): string | undefined {
  const name = /\/([^/]+\/[^/]+)\/actions\/(?:jobs|runs)\/\d/.exec(url ?? run_url ?? html_url ?? '')?.[1];
  return name && isOwnerName(name) ? name : undefined;
}
