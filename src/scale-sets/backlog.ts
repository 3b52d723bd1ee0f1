// What the listener knows of the jobs that wait for a set. Messages come again until they are acknowledged, so taking one
// twice changes nothing.
import { isFarShort } from '../demand/scale-set.js';
import type { Services } from '../fleet/ports.js';
import type { AssignedJob, ScaleSetName, SetNews } from '../fleet/scale-set.js';
import type { Backlog } from '../ledger/records.js';
import { stillWaiting } from '../observe/assigned-jobs.js';
import { DAY_MS, MINUTE_MS } from '../runtime/clock.js';
import type { Deadline } from '../runtime/deadline.js';

/** The names only back up the count, so a long backlog need not be named in full. */
const MOST_NAMED = 100;
/** GitHub fails a job that has been queued for this long. */
const LONGEST_WAIT_MS = DAY_MS;
/** A job is looked up only after this long. Before that, the message about its start may simply not have been read yet. */
const NEWS_COMES_WITHIN_MS = 2 * MINUTE_MS;

export const NO_BACKLOG: Backlog = { count: 0, jobs: [] };

export function withNews(backlog: Backlog, count: number | undefined, news: SetNews[], now: number): Backlog {
  const jobs = new Map<string, AssignedJob>(backlog.jobs.map((job) => [job.key, job]));
  for (const one of news) {
    if (one.type === 'assigned') jobs.set(one.job.key, one.job);
    else if (one.type !== 'available') jobs.delete(one.job.key);
  }
  return withJobs({ ...backlog, count: count ?? backlog.count }, [...jobs.values()], now);
}

/** The news of a job's end can be lost, and its name would then ask for a runner every minute. */
export async function withoutEndedJobs(
  services: Services<'jobs'>,
  set: ScaleSetName,
  backlog: Backlog,
  deadline: Deadline,
): Promise<Backlog> {
  if (!isFarShort(backlog.count, backlog.jobs)) return backlog;
  const now = services.clock.now();
  const old = backlog.jobs.filter(({ assignedAt }) => now - assignedAt > NEWS_COMES_WITHIN_MS);
  const waiting = await stillWaiting(services, set, old, deadline);
  return withJobs(
    backlog,
    backlog.jobs.filter((job) => !old.includes(job) || waiting.includes(job)),
    now,
  );
}

function withJobs({ count, waitingSince }: Backlog, all: AssignedJob[], now: number): Backlog {
  const jobs = all.filter(({ assignedAt }) => now - assignedAt < LONGEST_WAIT_MS).slice(-MOST_NAMED);
  return { count, jobs, waitingSince: count + jobs.length > 0 ? (waitingSince ?? now) : undefined };
}
