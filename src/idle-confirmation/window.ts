// A span is an unbroken series of like readings, such as idle ones. A tag on the instance holds the time of the first.
import { parseIsoTime } from '../runtime/iso-time.js';

export interface SpanQuestion {
  /** The tag that holds the time of the span's first reading. */
  tag: string | undefined;
  /** A tag from this time or before is void: something has broken the span since. */
  brokenAt: number;
  now: number;
  windowMs: number;
}

export interface Span {
  /** `start`: write the tag and wait. `open`: wait. `complete`: the readings span the window. */
  state: 'start' | 'open' | 'complete';
  since: number;
}

/** The time of the span's first reading, unless the tag is missing, damaged or void. */
export function startOfSpan({ tag, brokenAt, now }: Omit<SpanQuestion, 'windowMs'>): number | undefined {
  const since = parseIsoTime(tag);
  return since !== undefined && since <= now && since > brokenAt ? since : undefined;
}

/** The state of a span after one more reading that continues it. It measures time, so extra invocations change nothing. */
export function extendSpan({ tag, brokenAt, now, windowMs }: SpanQuestion): Span {
  if (windowMs === 0) return { state: 'complete', since: now };
  const since = startOfSpan({ tag, brokenAt, now });
  if (since === undefined) return { state: 'start', since: now };
  return { state: now - since >= windowMs ? 'complete' : 'open', since };
}
