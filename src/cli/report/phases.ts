// Cuts one instance's life into phases. Booting lasts until its first job, or until a sweep first saw it online. Working is
// a job's time, and idle is the rest. Time that a gap in the records leaves open is unknown.
import { LONGEST_JOB_MS } from '../../fleet/job.js';
import type { Period } from '../page/axis.js';
import type { ReportedInstance, JobHistory } from './history.js';

export const PHASES = ['booting', 'working', 'idle', 'unknown'] as const;

export type Phase = (typeof PHASES)[number];

export interface Stretch extends Period {
  phase: Phase;
}

export interface Life extends Period {
  hasKnownEnd: boolean;
  /** The time for which it was a stopped standby. */
  stopped?: Period;
  /** They cover the rest of the life once, in order. */
  stretches: (Stretch & { isJob: boolean })[];
  /** These overlap if the instance has several runners. A job whose end is not recorded has the phase `unknown`. */
  jobs: (Stretch & { job: JobHistory })[];
}

export const lengthOf = ({ from, to }: Period): number => to - from;

const clamp = (at: number, { from, to }: Period) => Math.min(to, Math.max(from, at));

function lastSignOfLife({ launchedAt, onlineAt = 0, lastSeenAt = 0, standby, jobs }: ReportedInstance): number {
  const seenAt = Math.max(launchedAt, onlineAt, lastSeenAt, standby?.stoppedAt ?? 0, standby?.startedAt ?? 0);
  return jobs.reduce((last, { startedAt, completedAt }) => Math.max(last, completedAt ?? startedAt), seenAt);
}

/** The part of the instance's life that falls in the period. */
export function lifeOf(instance: ReportedInstance, period: Period): Life {
  const knownEnd = instance.endedAt ?? (instance.isLive ? period.to : undefined);
  const from = clamp(instance.launchedAt, period);
  const life = { from, to: clamp(knownEnd ?? lastSignOfLife(instance), { from, to: period.to }) };
  const jobs = jobStretches(instance, life);

  const stretches: Life['stretches'] = [];
  let reached = life.from;
  function extend(until: number, phase: Phase, isJob = false) {
    const to = clamp(until, life);
    if (to <= reached) return;
    stretches.push({ from: reached, to, phase, isJob });
    reached = to;
  }
  const between = instance.hasAllJobs ? 'idle' : 'unknown';
  const onlineAt = Math.min(instance.onlineAt ?? Infinity, jobs[0]?.from ?? Infinity);
  const stopped = stoppedPeriod(instance, onlineAt, life);
  if (stopped) {
    extend(stopped.from, 'booting');
    reached = stopped.to;
  }
  if (instance.hasAllJobs) extend(onlineAt, 'booting');
  for (const job of jobs) {
    extend(job.from, between);
    extend(job.to, job.phase, true);
  }
  extend(life.to, between);
  return { ...life, hasKnownEnd: knownEnd !== undefined, stopped, stretches, jobs };
}

function stoppedPeriod({ standby }: ReportedInstance, onlineAt: number, life: Period): Period | undefined {
  if (standby?.stoppedAt === undefined) return undefined;
  const from = clamp(standby.stoppedAt, life);
  const to = clamp(Math.min(standby.startedAt ?? Infinity, onlineAt), life);
  return to > from ? { from, to } : undefined;
}

function jobStretches({ jobs, isLive }: ReportedInstance, life: Period): Life['jobs'] {
  /** When each runner next started a job, which is the latest that its job before can have ended. */
  const nextStarts = new Map<string | undefined, number>();
  let nextStartOfAny: number | undefined;
  const stretches = jobs
    .toSorted((a, b) => b.startedAt - a.startedAt)
    .map((job): Life['jobs'][number] => {
      const nextStart = job.runnerName === undefined ? nextStartOfAny : nextStarts.get(job.runnerName);
      nextStarts.set(job.runnerName, job.startedAt);
      nextStartOfAny = job.startedAt;
      const latestEnd = Math.min(nextStart ?? Infinity, job.startedAt + LONGEST_JOB_MS);
      const isRunning = isLive && job.isInProgress && latestEnd > life.to;
      const from = clamp(job.startedAt, life);
      const to = clamp(job.completedAt ?? latestEnd, { from, to: life.to });
      return { job, from, to, phase: job.completedAt !== undefined || isRunning ? 'working' : 'unknown' };
    });
  return stretches.reverse();
}
