// Decides what becomes of a pool's images and of its bake. The record names all that is trusted: an instance or an image
// gets there only from EC2's answer to our own request, and never because of its tags.
import { allowanceOf, isProven, judge, judgeUnproven } from '../demand/breaker.js';
import { hasEnded } from '../fleet/instance.js';
import type { Bake, BakeAttempts, BakedImage, ImagesRecord, Outcome } from '../ledger/records.js';
import { DAY_MS, HOUR_MS, MINUTE_MS } from '../runtime/clock.js';
import type { BakeDecision } from './decision.js';
import { UNTIL_RECORDED_MS, type BakeParts } from './parts.js';

/** What sealing the disk and stopping may take, beyond the boot time. */
const TIME_TO_STOP_MS = 15 * MINUTE_MS;
const TIME_TO_IMAGE_MS = 2 * HOUR_MS;
/** The two limits are for one stamp in one day. With the breaker's pauses, this many bakes outlast most outages of a mirror. */
const MOST_BAKES = 12;
/** Each rejected image has cost a job or two a failed boot. */
const MOST_REJECTED_IMAGES = 3;
/** GitHub accepts a release for 30 days after its successor, and an old base lacks patches. */
const OUTDATED_FOR_MS = 7 * DAY_MS;

export interface BakeSnapshot {
  parts: BakeParts;
  /** Names the base image, the release and the recipe of a bake that began now, if those could be read. */
  stamp: string | undefined;
  /** What became of the latest boots, by image id. */
  boots: Map<string, Outcome[]>;
  isPaused: boolean;
}

export interface BakeTerms {
  bakeRecipe: string;
  bootTimeMs: number;
  /** The id for a bake that begins now. */
  nextId: string;
}

export interface BakePlan {
  /** It is stored before any decision is carried out. */
  record: ImagesRecord;
  decisions: BakeDecision[];
}

export function planBake(
  stored: ImagesRecord | undefined,
  snapshot: BakeSnapshot,
  terms: BakeTerms,
  now: number,
): BakePlan {
  if (snapshot.isPaused) return { record: { images: [] }, decisions: [{ reason: 'pool-paused' }] };
  const stamp = snapshot.stamp ?? stored?.attempts?.stamp;
  const attemptsStillCount = stored?.attempts?.stamp === stamp && now - (stored?.attempts?.since ?? now) < DAY_MS;
  const attempts = stamp === undefined || attemptsStillCount ? stored?.attempts : noAttempts(stamp);
  const steps = [judgeImages, followBake, beginBake];
  return steps.reduce<BakePlan>(
    (plan, step) => {
      const { record, decisions } = step(plan.record, snapshot, terms, now);
      return { record, decisions: [...plan.decisions, ...decisions] };
    },
    { record: { images: [], ...stored, attempts }, decisions: [] },
  );
}

const noAttempts = (stamp: string): BakeAttempts => ({ stamp, bakes: 0, rejected: 0, outcomes: [] });

/** What the alarm is about, if anything. One failed bake is no trouble yet, because the next may work. */
export function troubleWith({ attempts }: ImagesRecord, now: number): string | undefined {
  if (!attempts) return undefined;
  if (attempts.rejected > 0)
    return `${attempts.rejected} image(s) did not boot, so the last good one or the base is used`;
  const keepsFailing = attempts.bakes >= MOST_BAKES || judge(attempts.outcomes, now).tripped?.successes === 0;
  return keepsFailing
    ? `its bakes make no image (${attempts.outcomes.at(-1)?.failure?.error ?? 'none has lasted'})`
    : undefined;
}

type Step = (record: ImagesRecord, snapshot: BakeSnapshot, terms: BakeTerms, now: number) => BakePlan;

/** Keeps the newest image, and the last good one for as long as the newest is on trial. */
const judgeImages: Step = (record, { parts, boots }, { bakeRecipe }, now) => {
  let { attempts } = record;
  const images: BakedImage[] = [];
  const decisions = record.images.map((image): BakeDecision => {
    const { id } = image;
    const isCurrent = image.stamp === attempts?.stamp;
    const outdatedAt = isCurrent ? undefined : (image.outdatedAt ?? now);
    const { allowed, tripped, evidence } = judgeUnproven([...image.boots, ...(boots.get(id) ?? [])]);
    const isGood = allowed === Infinity;

    if (parts.images.find((one) => one.id === id)?.state !== 'available') return { reason: 'image-gone', id };
    if (image.recipe !== bakeRecipe || now - (outdatedAt ?? now) >= OUTDATED_FOR_MS)
      return { reason: 'image-outdated', id };
    // A trial of an image that has failed would cost a job its boot, so a new bake takes the place of the pause.
    if (allowed === 0) {
      if (isCurrent) attempts = { ...attempts!, rejected: attempts!.rejected + 1 };
      return { reason: 'image-rejected', id, problem: tripped!.latest.failure!.error };
    }
    const hasGoodSuccessor = images.some((newer) => isProven(newer.boots));
    if (hasGoodSuccessor || (images.length > 0 && !isGood)) return { reason: 'image-replaced', id };

    if (isCurrent && isGood && !isProven(image.boots)) attempts = noAttempts(image.stamp);
    images.push({ ...image, outdatedAt, boots: evidence });
    return { reason: isGood ? 'image-good' : 'image-on-trial', id };
  });
  return { record: { ...record, images, attempts }, decisions };
};

const followBake: Step = (record, { parts }, terms, now) => {
  const { bake, attempts } = record;
  if (!bake) return { record, decisions: [] };
  const { instanceId, imageId, stamp, recipe, startedAt: launchedAt } = bake;
  const over = { ...record, bake: undefined };
  if (stamp !== attempts?.stamp) return { record: over, decisions: [{ reason: 'bake-superseded', id: instanceId }] };

  const decision = progressOf(bake, parts, terms, now);
  const withOutcome = (failure?: Outcome['failure']) => ({
    ...attempts,
    outcomes: judge([...attempts.outcomes, { id: bake.id, launchedAt, failure }], now).evidence,
  });
  if (decision.reason === 'bake-failed') {
    const failure = { at: now, reason: decision.reason, error: decision.problem };
    return { record: { ...over, attempts: withOutcome(failure) }, decisions: [decision] };
  }
  if (decision.reason !== 'image-made') return { record, decisions: [decision] };
  const image = { id: imageId!, stamp, recipe, boots: [], trials: [] };
  return { record: { images: [image, ...record.images], attempts: withOutcome() }, decisions: [decision] };
};

function progressOf(bake: Bake, parts: BakeParts, { bootTimeMs }: BakeTerms, now: number): BakeDecision {
  const { instanceId: id, imageId, startedAt } = bake;
  const failure = (problem: string): BakeDecision => ({ reason: 'bake-failed', id, problem });
  const instance = parts.instances.find((one) => one.id === id);
  const image = parts.images.find((one) => one.id === imageId);
  const stoppedBy = startedAt + bootTimeMs + TIME_TO_STOP_MS;

  if (image?.state === 'available') return { reason: 'image-made', id: imageId };
  if (image?.state === 'failed') return failure(`EC2 could not make ${imageId}: ${image.problem}`);
  if (now >= stoppedBy + TIME_TO_IMAGE_MS) return failure('EC2 made no image within two hours');
  if (imageId) return { reason: 'bake-imaging', id };
  if (!id && now - startedAt >= UNTIL_RECORDED_MS) return failure('its launch was cut short');
  if (instance && hasEnded(instance))
    return failure(`it ended where it should have stopped (${instance.stateReason ?? 'EC2 gives no reason'})`);
  const isStopped = instance?.state === 'stopped';
  // EC2 or a scheduler may stop an instance in the middle of its install, with its logs and identity still on the disk.
  if (isStopped && instance.isSealed) return { reason: 'bake-installed', id };
  if (now < stoppedBy) return { reason: 'bake-installing', id };
  return failure(isStopped ? 'it was stopped before it had sealed its disk' : 'it never stopped');
}

/** The bake is counted before its launch, so that not even a crash in each run can make it boot for ever. */
const beginBake: Step = (record, { stamp }, { nextId, bakeRecipe }, now) => {
  const { attempts } = record;
  if (!attempts || stamp === undefined || record.bake || record.images.some((image) => image.stamp === stamp))
    return { record, decisions: [] };
  if (attempts.bakes >= MOST_BAKES || attempts.rejected >= MOST_REJECTED_IMAGES) {
    return { record, decisions: [{ reason: 'bake-given-up', problem: troubleWith(record, now) }] };
  }
  const allowance = allowanceOf({ boots: attempts.outcomes }, { launches: 0, boots: 0 }, now);
  if (allowance?.count === 0) return { record, decisions: [{ reason: 'bake-waiting', problem: allowance.error }] };
  return {
    record: {
      ...record,
      bake: { id: nextId, stamp, recipe: bakeRecipe, startedAt: now },
      attempts: { ...attempts, since: attempts.since ?? now, bakes: attempts.bakes + 1 },
    },
    decisions: [{ reason: 'bake-due' }],
  };
};
