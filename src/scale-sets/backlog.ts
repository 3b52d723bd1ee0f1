// What the listener knows of the jobs that wait for a set. Messages come again until they are acknowledged, so taking one
// twice changes nothing.
import type { AssignedJob, SetNews } from '../fleet/scale-set.js';
import type { Backlog } from '../ledger/records.js';
import { DAY_MS } from '../runtime/clock.js';

/** The names only back up the count, so a long backlog need not be named in full. */
const MOST_NAMED = 100;
/** GitHub fails a job that has been queued for this long. */
const LONGEST_WAIT_MS = DAY_MS;

export const NO_BACKLOG: Backlog = { count: 0, jobs: [] };

export function withNews(backlog: Backlog, count: number | undefined, news: SetNews[], now: number): Backlog {
  const jobs = new Map<string, AssignedJob>(backlog.jobs.map((job) => [job.key, job]));
  for (const one of news) {
    if (one.type === 'assigned') jobs.set(one.job.key, one.job);
    else if (one.type !== 'available') jobs.delete(one.job.key);
  }
  return withJobs({ ...backlog, count: count ?? backlog.count }, [...jobs.values()], now);
}

export function withJobs({ count, waitingSince }: Backlog, all: AssignedJob[], now: number): Backlog {
  const jobs = all.filter(({ assignedAt }) => now - assignedAt < LONGEST_WAIT_MS).slice(-MOST_NAMED);
  return { count, jobs, waitingSince: count + jobs.length > 0 ? (waitingSince ?? now) : undefined };
}
