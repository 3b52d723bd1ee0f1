// The reconciler's launches for one job, bounded without a database: each is tied to an age of the job.
import { DAY_MS, HOUR_MS, MINUTE_MS } from '../runtime/clock.js';

/** EC2 shows a terminated instance for about an hour, so for this long its tags prove that an attempt was used. */
export const HISTORY_MS = 50 * MINUTE_MS;

const HANDOVER_AGES_MS = [6, 12, 18].map((hours) => hours * HOUR_MS);
/** After the first attempt, in the order in which a larger allowance adds them. */
const LATER_AGES_MS = [...HANDOVER_AGES_MS, 20 * MINUTE_MS, 90 * MINUTE_MS, 3 * HOUR_MS, 45 * MINUTE_MS, 9 * HOUR_MS];

export interface Allowance {
  minQueuedMs: number;
  launchesPerJob: number;
}

/** A job can be older than a day if it waited for approval; each day has an allowance of its own. */
function attemptsAllowed({ minQueuedMs, launchesPerJob }: Allowance, ageMs: number): number {
  if (ageMs < 0) return 0;
  const ages = [minQueuedMs, ...LATER_AGES_MS].slice(0, launchesPerJob);
  return Math.floor(ageMs / DAY_MS) * launchesPerJob + ages.filter((age) => age <= ageMs % DAY_MS).length;
}

/** What the instances launched in the last `HISTORY_MS` show of a job. */
export interface History {
  lastAttempt?: number;
  /** Its first dispatch has only just been launched, so until then it was waiting and had no need of an attempt. */
  firstLaunch?: boolean;
}

/**
 * The number of the attempt that may be made now, if any. With no attempt in sight, every one that was allowed
 * before the visible history began is taken as used.
 */
export function nextAttempt(
  allowance: Allowance,
  ageMs: number,
  { lastAttempt, firstLaunch }: History = {},
): number | undefined {
  const allowed = attemptsAllowed(allowance, ageMs);
  const presumed = Math.min(
    attemptsAllowed(allowance, ageMs - HISTORY_MS),
    firstLaunch ? Math.max(0, allowed - 1) : Infinity,
  );
  const used = lastAttempt ?? presumed;
  return used < allowed ? used + 1 : undefined;
}

/** In a longer backlog the reconciler's scan cannot see every job, so one that was given up might not come back. */
export const LONGEST_BACKLOG_TO_HAND_OVER = 100;
const HANDOVER_MS = 25 * MINUTE_MS;
/** Two runs of the reconciler. */
const HAND_BACK_MS = 10 * MINUTE_MS;

const isPastAHandoverAge = (ageMs: number, fromMs: number, forMs: number) =>
  HANDOVER_AGES_MS.some((age) => ageMs % DAY_MS >= age + fromMs && ageMs % DAY_MS < age + fromMs + forMs);

/** Whether scale-up may give up the dispatch of a job of this age: an attempt has just opened. */
export const canHandOver = (ageMs: number): boolean => isPastAHandoverAge(ageMs, 0, HANDOVER_MS);

/**
 * Whether a job of this age may just have been given up, and must be dispatched whatever the queue holds.
 * A dead job's dispatch would otherwise pass for its own until the attempt had closed.
 */
export const mustHandBack = (ageMs: number, backlog: number): boolean =>
  // The backlog may have grown since.
  backlog <= 2 * LONGEST_BACKLOG_TO_HAND_OVER && isPastAHandoverAge(ageMs, HANDOVER_MS, HAND_BACK_MS);
