// The one limit on launches that do not become jobs. Once it has tripped, it allows one trial at a time, after pauses that
// grow with the length of the fault. Each success doubles what it allows.
import type { BreakerRecord, Outcome } from '../ledger/records.js';
import { HOUR_MS, MINUTE_MS, SECOND_MS } from '../runtime/clock.js';
import { uniqueBy } from '../runtime/collections.js';
import type { Supply } from './shortfall.js';

const SHORTEST_PAUSE_MS = MINUTE_MS;
/** With its boot, a trial then comes within an hour of a repair. */
const LONGEST_PAUSE_MS = 55 * MINUTE_MS;
/** A refusal costs a request and no instance, so there is no reason to wait longer and longer. */
const PAUSE_AFTER_REFUSAL_MS = 20 * SECOND_MS;
const SUCCESSES_TO_CLOSE = 4;
/** A failure this old says nothing about the next launch. */
const MEMORY_MS = 2 * HOUR_MS;

/** A breaker that has tripped. */
export interface Tripped {
  since: number;
  /** The time of the latest failure. */
  failedAt: number;
  /** How many trials have worked since then. */
  successes: number;
  /** The latest failure cost no instance. */
  wasRefusal?: boolean;
}

/** Each pause is half as long as the fault has lasted. Pauses follow the clock, so failures that overlap count once. */
export function nextTrialAt({ since, failedAt, wasRefusal }: Tripped): number {
  const growing = Math.min(Math.max((failedAt - since) / 2, SHORTEST_PAUSE_MS), LONGEST_PAUSE_MS);
  return failedAt + (wasRefusal ? PAUSE_AFTER_REFUSAL_MS : growing);
}

/** How many launches may be on trial at once. */
export function trialsAllowed(tripped: Tripped, now: number): number {
  if (tripped.successes > 0) return 2 ** tripped.successes;
  return now >= nextTrialAt(tripped) ? 1 : 0;
}

export interface Verdict {
  /** Undefined while the breaker is closed. */
  tripped?: Tripped & { latest: Outcome };
  /** The few outcomes that give this verdict again. They are all that has to be remembered. */
  evidence: Outcome[];
}

/**
 * Judges a class by what became of its launches. It trips when a launch fails that was made after another had failed, with
 * no success in between. So one bad moment does not trip it, however many launches that moment catches.
 * An outcome may be given twice, and then the later one stands.
 */
export function judge(outcomes: Outcome[], now: number): Verdict {
  const hasFailed = (outcome: Outcome) => Number(outcome.failure !== undefined);
  // Of launches that were made together, the successes come last, so that one of them is enough to end a run of failures.
  const inOrder = uniqueBy(outcomes, ({ id }) => id).sort(
    (a, b) => a.launchedAt - b.launchedAt || hasFailed(b) - hasFailed(a),
  );

  let lastSuccess: Outcome | undefined;
  let firstFailure: Outcome | undefined;
  let fault: { before: Outcome[]; first: Outcome; last: Outcome; successes: Outcome[] } | undefined;
  for (const outcome of inOrder) {
    if (!outcome.failure) {
      [lastSuccess, firstFailure] = [outcome, undefined];
      if (fault && fault.successes.push(outcome) >= SUCCESSES_TO_CLOSE) fault = undefined;
    } else if (!firstFailure) {
      firstFailure = outcome;
    } else if (fault?.before.includes(firstFailure)) {
      if (outcome.failure.at >= fault.last.failure!.at) fault.last = outcome;
    } else if (outcome.launchedAt >= firstFailure.failure!.at) {
      fault = { before: [lastSuccess ?? [], firstFailure].flat(), first: outcome, last: outcome, successes: [] };
    } else if (outcome.failure.at < firstFailure.failure!.at) {
      // It was launched later, but was the first to show the fault.
      firstFailure = outcome;
    }
  }

  const isRecent = (outcome: Outcome | undefined) => now - (outcome?.failure?.at ?? -Infinity) < MEMORY_MS;
  const suspicion = isRecent(firstFailure) ? [lastSuccess ?? [], firstFailure!].flat() : [];
  if (!fault || !isRecent(fault.last)) return { evidence: suspicion };
  const { before, first, last, successes } = fault;
  const failure = last.failure!;
  return {
    tripped: {
      since: first.failure!.at,
      failedAt: failure.at,
      successes: successes.length,
      wasRefusal: failure.wasRefusal,
      latest: last,
    },
    evidence: [...new Set([...before, first, last, ...successes, ...suspicion])],
  };
}

export interface UnprovenVerdict extends Verdict {
  /** How many launches may be on trial at once: none while it fails, and any number once it has passed. */
  allowed: number;
}

/**
 * Judges something that has yet to show that it works, such as a new image. It starts where a tripped breaker does after
 * its pause. No failure is forgotten with time, or a pool with a job every few hours would try a bad image for ever.
 */
export function judgeUnproven(outcomes: Outcome[]): UnprovenVerdict {
  // Judged at the time 0, no failure is old enough to be forgotten, and no pause is over.
  const { tripped, evidence } = judge(outcomes, 0);
  const successes = uniqueBy(outcomes, ({ id }) => id)
    .filter(({ failure }) => !failure)
    .sort((a, b) => a.launchedAt - b.launchedAt)
    .slice(-SUCCESSES_TO_CLOSE);
  const whileClosed = successes.length < SUCCESSES_TO_CLOSE ? 2 ** successes.length : Infinity;
  const allowed = tripped ? trialsAllowed(tripped, 0) : whileClosed;
  return { tripped, allowed, evidence: [...new Set([...successes, ...evidence])] };
}

export const isProven = (outcomes: Outcome[]): boolean => judgeUnproven(outcomes).allowed === Infinity;

export interface Allowance extends Pick<NonNullable<Outcome['failure']>, 'reason' | 'error'> {
  /** How many more may be launched now. */
  count: number;
  /** What has been failing. A launch shows at once whether it has worked, and a boot takes minutes. */
  stage: 'launches' | 'boots';
}

/** The class's launches and boots whose outcome is still open. */
export function underWay(supply: Supply[], classKey: string): Record<Allowance['stage'], number> {
  const count = (wanted: Supply['state']) =>
    supply.filter((runner) => runner.classKey === classKey && runner.state === wanted).length;
  return { launches: count('claimed'), boots: count('claimed') + count('booting') };
}

/** Undefined while the class is not limited. */
export function allowanceOf(
  record: BreakerRecord | undefined,
  open: Record<Allowance['stage'], number>,
  now: number,
): Allowance | undefined {
  if (!record) return undefined;
  const allowances = (['boots', 'launches'] as const).flatMap((stage): Allowance[] => {
    const { tripped } = judge(record[stage] ?? [], now);
    if (!tripped) return [];
    const { reason, error } = tripped.latest.failure!;
    // What failed has been replaced since, so there is no reason to wait.
    const isMended = (record.stampChangedAt ?? -Infinity) > tripped.latest.launchedAt;
    const allowed = Math.max(trialsAllowed(tripped, now), Number(isMended));
    return [{ stage, reason, error, count: Math.max(0, allowed - open[stage]) }];
  });
  return allowances.sort((a, b) => a.count - b.count)[0];
}
