// How far launches are held back after failures. A failure that repeats at every redelivery would otherwise spend
// instances, or GitHub's quota, all day.
import { createHash } from 'node:crypto';
import { ownerKey } from '../fleet/owner.js';
import type { RecentFailure } from '../ledger/records.js';
import { MINUTE_MS, SECOND_MS } from '../runtime/clock.js';
import type { LaunchFailure, LaunchKind } from './result.js';

const WASTED_LAUNCHES_BEFORE_PAUSE = 3;
const FIRST_PAUSE_MS = 5 * MINUTE_MS;
const LONGEST_PAUSE_MS = 20 * MINUTE_MS;
/** After a refusal, this is how often one dispatch is checked and tried, however many wait. */
const TRIAL_INTERVAL_MS = 20 * SECOND_MS;
const REFUSAL_MEMORY_MS = 15 * MINUTE_MS;
const FAILURE_KEPT_MS = 60 * MINUTE_MS;
const MAX_FAILURES_KEPT = 100;

/** By what the failure depends on: see `keysOf`. */
export type RecentFailures = Record<string, RecentFailure>;

export interface LaunchLimit extends LaunchFailure {
  /** Orders whose limits have the same key share the `count`. */
  key: string;
  count: number;
}

/** How one fleet request and its enrolments went. */
export interface LaunchAttempt {
  kind: LaunchKind;
  /** At least one instance got its token. */
  launched: boolean;
  /** Instances were, or may have been, launched for nothing. */
  wasted: boolean;
  githubRefusal?: LaunchFailure;
  ec2Refusal?: LaunchFailure;
}

/** Labels can run to kilobytes, and these keys are stored. */
function digest(value: object): string {
  const text = JSON.stringify(value);
  return text.length <= 40 ? text : createHash('sha1').update(text).digest('base64url');
}

function keysOf({ owner, customisation }: LaunchKind) {
  return {
    wasted: `wasted ${ownerKey(owner)} ${digest(customisation.labels)}`,
    github: `github ${ownerKey(owner)}`,
    // A shortage is the same for every owner and label set that asks for the same instances.
    ec2: `ec2 ${digest(customisation.overrides)}`,
  };
}

/** The limit after launches that were all undone: a growing pause, and then one at a time. */
export function limitAfterWaste(failures: RecentFailures, kind: LaunchKind, now: number): LaunchLimit | undefined {
  const key = keysOf(kind).wasted;
  const failure = failures[key];
  if (!failure || failure.count < WASTED_LAUNCHES_BEFORE_PAUSE) return undefined;
  const pauseMs = Math.min(LONGEST_PAUSE_MS, FIRST_PAUSE_MS * 2 ** (failure.count - WASTED_LAUNCHES_BEFORE_PAUSE));
  return { key, reason: 'launches-paused', count: now - failure.at < pauseMs ? 0 : 1 };
}

/** The limit after a refusal by EC2 or GitHub. It is for dispatches that have waited, since each try costs a request. */
export function limitAfterRefusal(failures: RecentFailures, kind: LaunchKind, now: number): LaunchLimit | undefined {
  const { github, ec2 } = keysOf(kind);
  for (const key of [github, ec2]) {
    const failure = failures[key];
    if (!failure || now - failure.at >= REFUSAL_MEMORY_MS) continue;
    return {
      key,
      reason: failure.reason as LaunchFailure['reason'],
      error: failure.error,
      count: now - failure.at < TRIAL_INTERVAL_MS ? 0 : 1,
    };
  }
  return undefined;
}

export function hasFailedLately(failures: RecentFailures, kind: LaunchKind, now: number): boolean {
  return Object.values(keysOf(kind)).some((key) => now - (failures[key]?.at ?? -Infinity) < REFUSAL_MEMORY_MS);
}

export function withAttempt(
  failures: RecentFailures,
  { kind, launched, wasted, githubRefusal, ec2Refusal }: LaunchAttempt,
  now: number,
): RecentFailures {
  const keys = keysOf(kind);
  const next = new Map(Object.entries(failures).filter(([, { at }]) => now - at < FAILURE_KEPT_MS));
  const note = (key: string, failure: LaunchFailure | undefined) => {
    if (failure)
      next.set(key, {
        reason: failure.reason,
        error: failure.error?.slice(0, 500),
        at: now,
        count: (next.get(key)?.count ?? 0) + 1,
      });
    else next.delete(key);
  };
  note(keys.github, githubRefusal);
  if (!githubRefusal) note(keys.ec2, ec2Refusal);
  if (launched || wasted) note(keys.wasted, launched ? undefined : { reason: 'launches-paused' });
  return Object.fromEntries([...next].sort(([, a], [, b]) => b.at - a.at).slice(0, MAX_FAILURES_KEPT));
}
