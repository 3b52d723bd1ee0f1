// Where no scan can read all of an owner's jobs, only the window protects a job whose busy flag is wrong, so it is made
// longer than that flag has been seen to be wrong. A tag on the instance remembers this until the span ends.
import type { Instance } from '../fleet/instance.js';
import { MINUTE_MS } from '../runtime/clock.js';
import type { ScaleDownSettings } from '../settings/handlers.js';
import type { InstanceDecision, SweepReason } from './decision.js';

export const LONG_WINDOW_MS = 30 * MINUTE_MS;

/** The removals whose evidence is that GitHub has reported the runner not busy. */
const RESTING_ON_THE_FLAG: SweepReason[] = ['idle', 'offline', 'max-age', 'drained'];

/** Whether sweeps keep track of idle spans. With the job check on they must, since even a window of 0 can become a long one. */
export const keepsSpans = ({ windowMs, jobCheck }: ScaleDownSettings): boolean => windowMs > 0 || jobCheck;

/** Whether a job check during this span has found the owner too large. */
export const needsLongWindow = ({ beyondScanAt }: Instance, idleSince: number | undefined, now: number): boolean =>
  beyondScanAt !== undefined && idleSince !== undefined && idleSince <= beyondScanAt && beyondScanAt <= now;

/** Whether the candidate has to stay if the scan turns out to be incomplete. */
export const needsCompleteScan = ({ reason, idleSince }: InstanceDecision, now: number): boolean =>
  RESTING_ON_THE_FLAG.includes(reason) && now - (idleSince ?? now) < LONG_WINDOW_MS;

export function inLongWindow(candidate: InstanceDecision, now: number): InstanceDecision {
  const since = candidate.idleSince ?? now;
  const reason = candidate.idleSince === undefined ? 'window-started' : 'window-open';
  return { ...candidate, reason, since, longWindow: true, removableAt: since + LONG_WINDOW_MS };
}

/** Whether this sweep is the first to find the owner too large, so that the tag has still to be written. */
export const startsLongWindow = ({ instance, idleSince, longWindow }: InstanceDecision, now: number): boolean =>
  longWindow === true && !needsLongWindow(instance, idleSince, now);
