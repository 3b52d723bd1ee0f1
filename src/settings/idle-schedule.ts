import { CronDate, CronExpressionParser } from 'cron-parser';
import * as v from 'valibot';
import { MINUTE_MS, SECOND_MS } from '../runtime/clock.js';
import { messageOf } from '../runtime/failure.js';
import { integer, json, oneOf, sparse } from './values.js';

export interface IdlePeriod {
  idleCount: number;
  evictionStrategy: 'oldest_first' | 'newest_first';
  isActive(now: number): boolean;
}

/** A pattern with a seconds field is active if it fires now or within the next five seconds, as in the stock module. */
const SECONDS_AHEAD = [0, 1, 2, 3, 4, 5];

/** An offset with no `UTC` before it, such as `+01:00`, `+0100` or `+01`. */
const BARE_OFFSET = /^([+-](?:[01]\d|2[0-3]))(?::?([0-5]\d))?$/;

/**
 * Returns a function that gives the zone's wall-clock time as a UTC date. A pattern is matched against that date,
 * because cron-parser itself skips the hour that repeats when summer time ends.
 */
function wallClock(timeZone: string): (ms: number) => Date {
  // Node 24 knows bare offsets and Node 20 does not, but cron-parser reads the `UTC+01:00` form on both.
  const zone = timeZone.replace(BARE_OFFSET, (_, hours: string, minutes = '00') => `UTC${hours}:${minutes}`);
  const offsetMs = (ms: number) => new CronDate(ms, zone).getUTCOffset() * MINUTE_MS;
  try {
    offsetMs(0);
  } catch {
    throw new Error('expected a time zone such as Europe/Amsterdam, UTC or UTC+1');
  }
  return (ms) => new Date(ms + offsetMs(ms));
}

function activityTest(cron: string, timeZone: string): IdlePeriod['isActive'] {
  const expression = CronExpressionParser.parse(cron, { tz: 'UTC', hashSeed: cron });
  const localTime = wallClock(timeZone);
  const hasSeconds = cron.split(/\s+/).length === 6;
  if (hasSeconds) {
    return (now) => SECONDS_AHEAD.some((ahead) => expression.includesDate(localTime(now + ahead * SECOND_MS)));
  }
  return (now) => expression.includesDate(new Date(localTime(now).setUTCSeconds(0, 0)));
}

const period = v.pipe(
  sparse(
    v.object({
      cron: v.pipe(v.string(), v.trim(), v.nonEmpty('expected a cron expression')),
      timeZone: v.optional(v.pipe(v.string(), v.trim()), 'UTC'),
      idleCount: integer(0),
      evictionStrategy: v.optional(oneOf('oldest_first', 'newest_first'), 'oldest_first'),
    }),
  ),
  v.rawTransform(({ dataset: { value }, addIssue, NEVER }): IdlePeriod => {
    const { cron, timeZone, idleCount, evictionStrategy } = value;
    try {
      return { idleCount, evictionStrategy, isActive: activityTest(cron, timeZone) };
    } catch (error) {
      addIssue({ message: `cron "${cron}" in ${timeZone}: ${messageOf(error)}` });
      return NEVER;
    }
  }),
);

export const idleSchedule = json(v.array(period, 'expected a JSON array'));
