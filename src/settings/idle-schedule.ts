import { CronExpressionParser } from 'cron-parser';
import * as v from 'valibot';
import { SECOND_MS } from '../runtime/clock.js';
import { messageOf } from '../runtime/failure.js';
import { integer, json, oneOf, sparse } from './values.js';

export interface IdlePeriod {
  idleCount: number;
  evictionStrategy: 'oldest_first' | 'newest_first';
  isActive(now: number): boolean;
}

/** A pattern with seconds is active when it fires within this many. */
const SECONDS_AHEAD = [0, 1, 2, 3, 4, 5];

/** The zone's wall clock, as a UTC date. Matching on that covers the hour that repeats when summer time ends. */
function wallClock(timeZone: string): (ms: number) => Date {
  if (timeZone === 'UTC') return (ms) => new Date(ms);
  const format = new Intl.DateTimeFormat('sv-SE', { timeZone, dateStyle: 'short', timeStyle: 'medium' });
  return (ms) => new Date(`${format.format(ms).replace(' ', 'T')}Z`);
}

function activityTest(cron: string, timeZone: string): IdlePeriod['isActive'] {
  const expression = CronExpressionParser.parse(cron, { tz: 'UTC', hashSeed: cron });
  const localTime = wallClock(timeZone);
  if (cron.split(/\s+/).length === 6) {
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
