import { KEPT_FOR_REPORTS_MS } from '../../ledger/records.js';
import { DAY_MS } from '../../runtime/clock.js';
import { UsageError } from '../exit.js';
import { readPastTime, readTime } from '../history/since.js';
import type { Period } from '../page/axis.js';

export interface PeriodOptions {
  since?: string;
  until?: string;
  month?: string;
}

const DEFAULT_LENGTH_MS = 7 * DAY_MS;

/** The period's end is not part of it, and is never later than now. */
export function readPeriod({ since, until, month }: PeriodOptions, now: number): Period {
  let period: Period;
  if (month === undefined) {
    const to = until === undefined ? now : Math.min(now, readTime('--until', until, now));
    period = { from: since === undefined ? to - DEFAULT_LENGTH_MS : readPastTime('--since', since, now), to };
    if (period.from >= to) throw new UsageError(`--since ${since} is not before --until ${until}`);
  } else {
    period = readMonth(month, now);
  }
  if (now - period.from > KEPT_FOR_REPORTS_MS) {
    throw new UsageError(
      `the period starts more than ${KEPT_FOR_REPORTS_MS / DAY_MS} days ago, and nothing is kept that long`,
    );
  }
  return period;
}

function readMonth(text: string, now: number): Period {
  const today = new Date(now);
  const named = /^(\d{4})-(0?[1-9]|1[0-2])$/.exec(text.trim());
  if (!named && text.trim() !== 'last')
    throw new UsageError(`--month takes a month such as 2026-03, or "last", not "${text}"`);
  const [year, index] = named
    ? [Number(named[1]), Number(named[2]) - 1]
    : [today.getUTCFullYear(), today.getUTCMonth() - 1];
  const from = Date.UTC(year, index);
  if (from >= now) throw new UsageError(`--month ${text} has not begun`);
  return { from, to: Math.min(now, Date.UTC(year, index + 1)) };
}
