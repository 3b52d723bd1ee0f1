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

const FIELDS = ['second', 'minute', 'hour', 'dayOfMonth', 'month', 'dayOfWeek'] as const;
type Field = (typeof FIELDS)[number];

/** An item such as `L`, `5L`, `1#2` or `H`, which only cron-parser can resolve. */
const NOT_NUMBERS = /(?<!JU)L$|#|^H/;

/** The numbers that one item of a field stands for. Sunday is 0. */
function numbersOf(item: string, field: Field): number[] {
  const cron = FIELDS.map((each) => (each === field ? item : '*')).join(' ');
  const { values } = CronExpressionParser.parse(cron).fields[field];
  return [...new Set(values.map((value) => (field === 'dayOfWeek' ? Number(value) % 7 : Number(value))))];
}

/** Lists the values of a range that wraps around, such as the hours `21-5` or the days `FRI-MON`. */
function unwrapped(item: string, field: Field): number[] | undefined {
  const [, from, to, step = '1'] = /^(\d+|[a-z]{3})-(\d+|[a-z]{3})(?:\/([1-9]\d*))?$/i.exec(item) ?? [];
  if (!from || !to) return undefined;
  const all = numbersOf('*', field);
  // A range of weekdays may start or end at 7, which is Sunday again.
  const place = (end: string) => (field === 'dayOfWeek' && end === '7' ? 7 : all.indexOf(numbersOf(end, field)[0]!));
  const [first, last] = [place(from), place(to)];
  if (first <= last) return undefined;
  return [...all.slice(first), ...all.slice(0, last + 1)].filter((_, index) => index % Number(step) === 0);
}

/** Rewrites what other crons take and cron-parser refuses: a range that wraps around, and a list whose items overlap. */
function normalised(cron: string): string {
  const texts = cron.split(/\s+/);
  if (texts.length !== 5 && texts.length !== 6) return cron;
  return texts
    .map((text, index) => {
      const field = FIELDS.at(index - texts.length)!;
      const items = text.split(',');
      const values = items.flatMap((item): (string | number)[] => {
        const mayOverlap = items.length > 1 && item !== '' && !NOT_NUMBERS.test(item);
        return unwrapped(item, field) ?? (mayOverlap ? numbersOf(item, field) : [item]);
      });
      return [...new Set(values)].join(',');
    })
    .join(' ');
}

function activityTest(cron: string, timeZone: string): IdlePeriod['isActive'] {
  const expression = CronExpressionParser.parse(normalised(cron), { tz: 'UTC', hashSeed: cron });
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
