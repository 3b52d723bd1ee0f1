import { DAY_MS } from '../../runtime/clock.js';
import { parseIsoTime } from '../../runtime/iso-time.js';
import { parseDuration } from '../duration.js';
import { UsageError } from '../exit.js';

/** The time that a flag names: an age such as `7d`, a date in UTC, or a time with its zone. */
export function readTime(flag: string, text: string, now: number): number {
  const ageMs = parseDuration(text);
  const time =
    ageMs === undefined ? (parseIsoTime(text.trim()) ?? parseIsoTime(`${text.trim()}T00:00:00Z`)) : now - ageMs;
  if (time === undefined) {
    const forms = 'an age such as 10m, 12h or 7d, or a date such as 2026-03-01 or 2026-03-01T09:00:00Z';
    throw new UsageError(`${flag} takes ${forms}, not "${text}"`);
  }
  return time;
}

export function readPastTime(flag: string, text: string, now: number): number {
  const time = readTime(flag, text, now);
  if (time >= now) throw new UsageError(`${flag} ${text} is not in the past`);
  return time;
}

export function readSince(text: string, now: number, maxDays: number): number {
  const since = readPastTime('--since', text, now);
  if (now - since > maxDays * DAY_MS) throw new UsageError(`--since ${text} is more than ${maxDays} days ago`);
  return since;
}
