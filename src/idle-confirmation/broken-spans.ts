// The ledger's backup for the idle tags. EC2 can refuse to clear a tag, or show a new one only after a busy reading has
// passed without seeing it. Either way, the tag must not let one later reading complete its span.
import type { Instance } from '../fleet/instance.js';
import type { SpansRecord } from '../ledger/records.js';
import { HOUR_MS, MINUTE_MS } from '../runtime/clock.js';

/** AWS advises allowing this long for a write to show. */
const CONSISTENCY_MS = 5 * MINUTE_MS;
/** Every busy reading renews the entry of a tag that still stands, and the first idle one overwrites the tag. */
const BROKEN_KEPT_MS = 6 * HOUR_MS;
/** This keeps the record far below DynamoDB's limit for an item. */
const MAX_ENTRIES = 2000;

const NO_SPANS: SpansRecord = { started: {}, broken: {} };

/** A tag from this time or before is void. */
export const brokenAt = ({ broken, allBrokenAt }: SpansRecord = NO_SPANS, instanceId: string): number =>
  Math.max(allBrokenAt ?? -Infinity, broken[instanceId] ?? -Infinity);

export const withAllBroken = (spans: SpansRecord = NO_SPANS, now: number): SpansRecord => ({
  ...spans,
  allBrokenAt: now,
});

/** Undefined if the readings change nothing, as in most sweeps. */
export function withReadings(
  spans: SpansRecord = NO_SPANS,
  readings: { starting: Instance[]; breaking: Instance[] },
  now: number,
): SpansRecord | undefined {
  const mayHaveTag = ({ id, idleMark }: Instance) =>
    idleMark !== undefined || now - (spans.started[id] ?? -Infinity) < CONSISTENCY_MS;
  const breaking = readings.breaking.filter(mayHaveTag);
  if (breaking.length + readings.starting.length === 0) return undefined;

  const updated = (times: Record<string, number>, instances: Instance[], keptMs: number) => {
    const kept = Object.entries(times).filter(([, at]) => now - at < keptMs);
    return Object.fromEntries([...kept, ...instances.map(({ id }) => [id, now] as const)].slice(-MAX_ENTRIES));
  };
  return {
    ...spans,
    started: updated(spans.started, readings.starting, CONSISTENCY_MS),
    broken: updated(spans.broken, breaking, BROKEN_KEPT_MS),
  };
}
