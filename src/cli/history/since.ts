import { DAY_MS, HOUR_MS } from '../../runtime/clock.js';
import { parseIsoTime } from '../../runtime/iso-time.js';
import { UsageError } from '../exit.js';

const UNIT_MS: Record<string, number> = { h: HOUR_MS, d: DAY_MS, w: 7 * DAY_MS };

/** The time that `--since` names: an age such as `7d`, a date in UTC, or a time with its zone. */
export function readSince(text: string, now: number, maxDays: number): number {
  const [, count, unit] = /^(\d+) ?([hdw])$/i.exec(text.trim()) ?? [];
  const since = unit
    ? now - Number(count) * UNIT_MS[unit.toLowerCase()]!
    : (parseIsoTime(text.trim()) ?? parseIsoTime(`${text.trim()}T00:00:00Z`));
  if (since === undefined) {
    throw new UsageError(`--since takes an age such as 12h, 7d or 2w, or a date such as 2026-03-01, not "${text}"`);
  }
  if (since >= now) throw new UsageError(`--since ${text} is not in the past`);
  if (now - since > maxDays * DAY_MS) throw new UsageError(`--since ${text} is more than ${maxDays} days ago`);
  return since;
}
