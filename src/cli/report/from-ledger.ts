// Reads the histories from the ledger. Records are streamed, and only the few fields that the report uses are kept.
import type { Instance } from '../../fleet/instance.js';
import { LONGEST_JOB_MS } from '../../fleet/job.js';
import { instanceIdsIn } from '../../fleet/runner.js';
import type { StartedJob } from '../../fleet/tags.js';
import type { JobRecord } from '../../ledger/job-record.js';
import type { Ledger } from '../../ledger/ledger.js';
import { HISTORY_MS, type BakePartRecord, type InstanceRecord } from '../../ledger/records.js';
import type { Deadline } from '../../runtime/deadline.js';
import type { Period } from '../page/axis.js';
import { readBakeParts } from './bakes.js';
import { noGaps, toReported, type Gaps, type Histories, type ReportedInstance } from './history.js';

export interface LedgerReading {
  histories: Histories;
  gaps: Gaps;
  bakeParts?: BakePartRecord[];
  /** The earliest launch that the ledger holds. */
  firstLaunchAt: number | undefined;
  /** Records from before this time may have expired. */
  wholeFrom: number;
}

export interface LedgerQuery {
  period: Period;
  now: number;
  /** What EC2 shows now, by id. */
  listed: Map<string, Instance>;
  includes(environment: string | undefined): boolean;
  onRecord(): void;
}

const ENDS_WITHOUT_RUNNER = ['cancelled', 'skipped'];

export async function readLedger(ledger: Ledger, query: LedgerQuery, deadline: Deadline): Promise<LedgerReading> {
  const { from, to } = query.period;
  const histories: Histories = new Map();
  const gaps = noGaps();
  /** Instances that did not run in the period, or are of another pool. */
  const leftOut = new Set<string>();
  /** The starts that the instances' own records hold, by job id. They stand in for what a job's record lacks. */
  const starts = new Map<number, { instance: ReportedInstance; job: StartedJob }>();
  const shutThemselvesDown: ReportedInstance[] = [];
  let firstLaunchAt: number | undefined;

  for await (const record of instancesOf(ledger, query.period, deadline)) {
    query.onRecord();
    firstLaunchAt = Math.min(firstLaunchAt ?? Infinity, record.launchedAt);
    if (!query.includes(record.environment) || record.launchedAt >= to || (record.end && record.end.at <= from)) {
      leftOut.add(record.id);
      continue;
    }
    const instance = toReported(record.id, { stored: record, described: query.listed.get(record.id) });
    histories.set(record.id, instance);
    if (record.end?.by === 'itself' && !record.end.neverOnline) shutThemselvesDown.push(instance);
    for (const job of record.jobs) starts.set(job.id, { instance, job });
  }

  const isOfThePeriod = (job: JobRecord) =>
    query.includes(job.environment) &&
    (job.startedAt ?? job.createdAt) < to &&
    (job.completedAt ?? job.startedAt ?? job.createdAt) >= from;

  function addUnrecordedInstance(id: string, { environment }: JobRecord, launchedAt: number): ReportedInstance {
    const instance: ReportedInstance = { id, environment, source: 'job', launchedAt, hasAllJobs: false, jobs: [] };
    histories.set(id, instance);
    return instance;
  }

  function addJob(job: JobRecord): void {
    const { repository, workflow, name, createdAt, completedAt, runnerName } = job;
    const start = starts.get(job.id);
    starts.delete(job.id);
    const startedAt = job.startedAt ?? start?.job.startedAt;
    const ids = instanceIdsIn(runnerName);
    if (ids.some((id) => leftOut.has(id))) return;
    let instance = start?.instance ?? ids.map((id) => histories.get(id)).find(Boolean);
    if (!instance && !isOfThePeriod(job)) return;

    if (startedAt === undefined) {
      if (instance) instance.hasAllJobs = false;
      const neverRan = !runnerName && ENDS_WITHOUT_RUNNER.includes(job.conclusion ?? '');
      if (!neverRan && isOfThePeriod(job)) gaps.jobsWithoutStart++;
    } else if (!instance && !ids[0]) {
      gaps.jobsOnOtherRunners++;
    } else {
      instance ??= addUnrecordedInstance(ids[0]!, job, startedAt);
      if (instance.source === 'job') instance.launchedAt = Math.min(instance.launchedAt, startedAt);
      const isInProgress = job.status === 'in_progress';
      instance.jobs.push({ repository, workflow, name, createdAt, startedAt, completedAt, isInProgress, runnerName });
    }
  }

  // A job can be in both lists, so the waiting ones are read first, and struck off as they turn up among the started.
  const queued = new Set<number>();
  for await (const job of ledger.listWaitingJobs(deadline)) {
    if (job.createdAt >= to) continue;
    if (query.includes(job.environment) && !starts.has(job.id)) queued.add(job.id);
  }
  let eventsArrive = false;
  for await (const job of jobsOf(ledger, query.period, deadline)) {
    query.onRecord();
    queued.delete(job.id);
    eventsArrive ||= job.announced === true;
    addJob(job);
  }
  gaps.jobsStillQueued = queued.size;

  for (const { instance, job } of starts.values()) {
    instance.jobs.push({ repository: job.repository, startedAt: job.startedAt });
  }
  // An instance shuts itself down after its job. If one did so and has no job, that job's events may have been lost.
  for (const instance of shutThemselvesDown) instance.hasAllJobs &&= instance.jobs.length > 0;
  // Without job events the ledger hears of few starts, so time with no job may well have been work.
  for (const instance of histories.values()) instance.hasAllJobs &&= eventsArrive;
  const bakeParts = await readBakeParts(ledger, (environment) => query.includes(environment), deadline);
  return { histories, gaps, firstLaunchAt, bakeParts, wholeFrom: await readWholeFrom(ledger, query, deadline) };
}

/** The ledger's records, and then those that have expired from it. One that expires meanwhile is found in the archive. */
async function* instancesOf(ledger: Ledger, { from }: Period, deadline: Deadline): AsyncGenerator<InstanceRecord> {
  const seen = new Set<string>();
  for await (const record of ledger.list('instance', deadline)) {
    seen.add(record.id);
    yield record;
  }
  // An instance of the period may have ended at any time since, and its latest copy is the one that counts.
  const latest = new Map<string, InstanceRecord>();
  for await (const record of ledger.archive.list('instance', { from, to: Infinity }, deadline)) {
    if (!seen.has(record.id)) latest.set(record.id, record);
  }
  yield* latest.values();
}

async function* jobsOf(ledger: Ledger, { from, to }: Period, deadline: Deadline): AsyncGenerator<JobRecord> {
  const seen = new Set<number>();
  // A job just before the period is read too, or its start in an instance's record would pass for a job with no end.
  const around = { from: from - LONGEST_JOB_MS, to: to + LONGEST_JOB_MS };
  for (const jobs of [ledger.listStartedJobs(deadline), ledger.archive.list('job', around, deadline)]) {
    for await (const job of jobs) {
      if (!seen.has(job.id)) yield job;
      seen.add(job.id);
    }
  }
}

async function readWholeFrom(ledger: Ledger, { period, now }: LedgerQuery, deadline: Deadline): Promise<number> {
  const oldest = now - HISTORY_MS;
  if (period.from >= oldest) return oldest;
  for await (const { from, to } of ledger.list('archive', deadline)) if (to >= oldest) return from;
  return oldest;
}
