import { CronExpressionParser } from 'cron-parser';
import { DAY_MS, HOUR_MS, MINUTE_MS } from '../../runtime/clock.js';

const UNITS: Record<string, number> = { minute: MINUTE_MS, hour: HOUR_MS, day: DAY_MS };

/**
 * The longest time between two firings of an EventBridge schedule, or undefined if that cannot be told.
 * For a cron expression it is the longest within a day on which it fires, counting the wait for the next day's first.
 */
export function intervalOf(expression: string): number | undefined {
  const [, count, unit] = /^rate\(\s*(\d+)\s+(minute|hour|day)s?\s*\)$/.exec(expression.trim()) ?? [];
  if (unit) return Number(count) * UNITS[unit]!;

  const [minutes, hours] = /^cron\((.*)\)$/.exec(expression.trim())?.[1]?.trim().split(/\s+/) ?? [];
  if (!minutes || !hours) return undefined;
  try {
    const { minute, hour } = CronExpressionParser.parse(`${minutes} ${hours} * * *`).fields;
    const times = hour.values.flatMap((h) => minute.values.map((m) => h * HOUR_MS + m * MINUTE_MS));
    return Math.max(...times.map((time, index) => (times[index + 1] ?? times[0]! + DAY_MS) - time));
  } catch {
    return undefined;
  }
}
