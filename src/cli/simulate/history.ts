// Chooses which of a team's recorded jobs can be replayed.
import { hasAllLabels } from '../../fleet/labels.js';
import { DAY_MS, MINUTE_MS } from '../../runtime/clock.js';
import { toIsoTime } from '../../runtime/iso-time.js';
import type { PastJob } from '../../simulator/index.js';
import { UsageError } from '../exit.js';
import { counted } from '../format.js';
import { HISTORY_LIMITS } from '../help.js';
import { HOW_TO_SAVE, type RecordedJob, type JobTimes } from './job-record.js';

export interface History {
  jobs: PastJob[];
  /** How many records were left out, by cause. */
  leftOut: Record<string, number>;
  /** How many of the jobs asked for each set of labels, such as `linux, self-hosted`. */
  labelSets: Map<string, number>;
}

type FinishedJob = RecordedJob & { times: JobTimes };

/** Keeps each finished job once, if it has all of `labels`. `source` names the files in messages. */
export function selectJobs(records: RecordedJob[], source: string, labels: string[]): History {
  if (records.length === 0) throw new UsageError(`${source} holds no job`, HOW_TO_SAVE);
  if (labels.length > 0 && records.every((record) => !record.labels)) {
    throw new UsageError(
      `--label cannot be used, because no job in ${source} has labels`,
      '"gh run view" does not save them, and "runnerctl history" does.',
    );
  }

  const kept: FinishedJob[] = [];
  const leftOut: History['leftOut'] = {};
  const leaveOut = (cause: string) => (leftOut[cause] = (leftOut[cause] ?? 0) + 1);
  const isRepeat = repeatDetector(records);
  for (const record of records) {
    const { times } = record;
    if (!hasAllLabels(record.labels ?? [], labels)) leaveOut('with other labels');
    else if (record.skipped) leaveOut('skipped');
    else if (!times) leaveOut('unfinished');
    else if (isRepeat(record)) leaveOut('repeated');
    else kept.push({ ...record, times });
  }
  if (kept.length === 0) throw new UsageError(`${source} holds no job to replay: ${describeLeftOut(leftOut)}`);
  checkSpan(kept);
  return { jobs: toPastJobs(kept), leftOut, labelSets: countLabelSets(kept) };
}

function countLabelSets(jobs: FinishedJob[]): History['labelSets'] {
  const counts = new Map<string, number>();
  for (const { labels } of jobs) {
    const set = labels && [...new Set(labels.map((label) => label.toLowerCase()))].sort().join(', ');
    if (set) counts.set(set, (counts.get(set) ?? 0) + 1);
  }
  return counts;
}

export const describeLeftOut = (leftOut: History['leftOut']): string =>
  Object.entries(leftOut)
    .map(([cause, count]) => `${count} ${cause}`)
    .join(', ');

/** A record is a repeat if its id has been seen, or if it is a re-run's copy of a job that is also there. */
function repeatDetector(records: RecordedJob[]): (record: RecordedJob) => boolean {
  const executionOf = ({ runId, name, times }: RecordedJob) =>
    JSON.stringify([runId, name, times?.startedAt, times?.completedAt]);
  const executions = new Set(records.filter(({ times }) => !times?.carriedOver).map(executionOf));
  const ids = new Set<number>();
  return (record) => {
    if (record.id && ids.has(record.id)) return true;
    if (record.id) ids.add(record.id);
    if (!record.times?.carriedOver || record.name === undefined) return false;
    const execution = executionOf(record);
    if (executions.has(execution)) return true;
    executions.add(execution);
    return false;
  };
}

/** Every simulated minute costs a sweep, so one wrong date would make the replay run for hours. */
function checkSpan(jobs: FinishedJob[]): void {
  const first = jobs.reduce((a, b) => (b.times.queuedAt < a.times.queuedAt ? b : a));
  const last = jobs.reduce((a, b) => (b.times.completedAt > a.times.completedAt ? b : a));
  const days = Math.ceil((last.times.completedAt - first.times.queuedAt) / DAY_MS);
  if (days <= HISTORY_LIMITS.days) return;
  throw new UsageError(
    `the jobs span ${counted(days, 'day')}, and the limit is ${HISTORY_LIMITS.days}`,
    `The first is ${first.position}, at ${toIsoTime(first.times.queuedAt)}.`,
    `The last is ${last.position}, at ${toIsoTime(last.times.completedAt)}.`,
  );
}

function toPastJobs(jobs: FinishedJob[]): PastJob[] {
  const durations = jobs.flatMap(({ times }) =>
    times.startedAt === undefined ? [] : Math.max(0, times.completedAt - times.startedAt),
  );
  // A job that was cancelled in the queue may get a runner in the replay, so it needs some duration.
  const medianMs = durations.sort((a, b) => a - b)[Math.floor(durations.length / 2)] ?? MINUTE_MS;
  return jobs.map(({ repository, runId, id, name, workflow, times }) => {
    const { queuedAt, startedAt, completedAt, hasQueueTime } = times;
    const job = { createdAt: queuedAt, repository, runId, id, name: name && workflow ? `${workflow} / ${name}` : name };
    return startedAt === undefined
      ? { ...job, durationMs: medianMs, cancelledAfterMs: Math.max(0, completedAt - queuedAt) }
      : {
          ...job,
          durationMs: Math.max(0, completedAt - startedAt),
          waitMs: hasQueueTime ? startedAt - queuedAt : undefined,
        };
  });
}
