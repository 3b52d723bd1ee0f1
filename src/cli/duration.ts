// The one way to write a length of time in a flag.
import { DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS } from '../runtime/clock.js';

const UNIT_MS: Record<string, number> = { w: 7 * DAY_MS, d: DAY_MS, h: HOUR_MS, m: MINUTE_MS, s: SECOND_MS };
/** A capital M is left out, because it could mean months. */
const PART = /(\d+) ?(min|[wdhmsWDHS])? ?/gy;

/**
 * Reads whole numbers with their units, largest first, such as `45s`, `10m`, `1h30m` or `2w`, as milliseconds.
 * A flag that has a unit of its own passes it as `bareUnitMs`, for a number that comes with none.
 */
export function parseDuration(text: string, bareUnitMs?: number): number | undefined {
  const parts = [...text.trim().matchAll(PART)];
  if (parts.length === 0 || parts.map(([part]) => part).join('') !== text.trim()) return undefined;
  let totalMs = 0;
  let previousUnitMs = Infinity;
  for (const [, count, unit] of parts) {
    const unitMs = unit ? UNIT_MS[unit[0]!.toLowerCase()] : bareUnitMs;
    if (unitMs === undefined || unitMs >= previousUnitMs) return undefined;
    totalMs += Number(count) * unitMs;
    previousUnitMs = unitMs;
  }
  return totalMs;
}
