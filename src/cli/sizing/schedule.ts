// Sizes by time of day: the periods of a week, and the sizes for each.
import { MINUTE_MS } from '../../runtime/clock.js';

/** Shorter periods would fit the chance of a few weeks, and do worse in the next ones. */
const HOURS_PER_PERIOD = 4;
const PERIODS_PER_DAY = 24 / HOURS_PER_PERIOD;
/** Every zone's offset is a multiple of this. */
const OFFSET_STEP_MS = 15 * MINUTE_MS;

export interface Sizes {
  warm: number;
  standby: number;
}

/** The sizes for each period of a calendar. */
export type Schedule = Sizes[];

export interface Calendar {
  timeZone: string;
  /** Whether Saturday and Sunday have periods of their own, which follow the weekdays'. */
  weekendsApart: boolean;
}

export type Days = 'all' | 'weekdays' | 'weekends';

/** The hours that have the same sizes. */
export interface Rule extends Sizes {
  days: Days;
  /** Both ends are included, as in cron. */
  hours: [first: number, last: number][];
}

export const periodCount = ({ weekendsApart }: Calendar): number => PERIODS_PER_DAY * (weekendsApart ? 2 : 1);

export const allDay = (calendar: Calendar, sizes: Sizes): Schedule =>
  Array.from({ length: periodCount(calendar) }, () => sizes);

export const isEmpty = (schedule: Schedule): boolean => schedule.every(({ warm, standby }) => warm + standby === 0);

/** Returns a function that gives the period of a time. */
export function periodFinder({ timeZone, weekendsApart }: Calendar): (at: number) => number {
  const format = new Intl.DateTimeFormat('en-US', { timeZone, weekday: 'short', hour: 'numeric', hourCycle: 'h23' });
  const known = new Map<number, number>();
  return (at) => {
    const step = Math.floor(at / OFFSET_STEP_MS);
    if (!known.has(step)) {
      const { weekday, hour } = Object.fromEntries(format.formatToParts(at).map(({ type, value }) => [type, value]));
      const isApart = weekendsApart && (weekday === 'Sat' || weekday === 'Sun');
      known.set(step, Math.floor(Number(hour) / HOURS_PER_PERIOD) + (isApart ? PERIODS_PER_DAY : 0));
    }
    return known.get(step)!;
  };
}

const isSame = (a: Sizes, b: Sizes) => a.warm === b.warm && a.standby === b.standby;

/** The schedule in few rules. Each hour of the week is in exactly one. */
export function rulesOf(schedule: Schedule): Rule[] {
  const rules: Rule[] = [];
  schedule.forEach((sizes, period) => {
    const isWeekend = period >= PERIODS_PER_DAY;
    const twin = schedule[(period + PERIODS_PER_DAY) % schedule.length]!;
    const days = isSame(sizes, twin) ? 'all' : isWeekend ? 'weekends' : 'weekdays';
    if (days === 'all' && isWeekend) return;

    const first = (period % PERIODS_PER_DAY) * HOURS_PER_PERIOD;
    const last = first + HOURS_PER_PERIOD - 1;
    const hours = rules.find((rule) => rule.days === days && isSame(rule, sizes))?.hours;
    if (!hours) rules.push({ days, hours: [[first, last]], ...sizes });
    else if (hours.at(-1)![1] === first - 1) hours.at(-1)![1] = last;
    else hours.push([first, last]);
  });
  return rules;
}
