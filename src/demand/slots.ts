// An owner's slots are taken by its live instances, and by claims. A claim covers the time before EC2 shows the instance.
// It is written conditionally, so invocations that run side by side cannot take the same slot or launch for the same job.
import type { Claim, SlotsRecord } from '../ledger/records.js';
import { MINUTE_MS } from '../runtime/clock.js';

/** How long a launch is taken on trust. EC2 nearly always shows an instance within seconds. */
export const UNTIL_LISTED_MS = 3 * MINUTE_MS;

/** An owner's slots, as they were when the instances were last listed. */
export interface SlotCount {
  taken: number;
  /** The record's `claimsMade` just before that listing. */
  claimsMade: number;
  /** The instances that the listing showed to be enrolled or gone, whose claims have therefore done their work. */
  shown: Set<string>;
}

/**
 * The one answer to how many slots are taken. Adding the claims that have been made since the count keeps it safe even
 * if others have tidied those claims away, so the record can stay small at any rate of launches.
 */
export const slotsTaken = (count: SlotCount, record: SlotsRecord): number =>
  count.taken + Math.max(0, record.claimsMade - count.claimsMade);

export const openClaims = ({ claims }: SlotsRecord, { shown }: SlotCount, now: number): Claim[] =>
  claims.filter(({ until, instanceId = '' }) => until > now && !shown.has(instanceId));

export interface ClaimRequest {
  /** Absent for a place in the warm pool. */
  job?: string;
  labelSet: string;
  /** The class's breaker has tripped, so the launch must not join another invocation's. */
  isTrial?: boolean;
  /** It is for one of the jobs that a scale set counts, which nothing tells apart. */
  isForScaleSet?: boolean;
}

export type ClaimRefusal = 'at-maximum' | 'launch-in-progress';

interface ClaimTerms {
  holder: string;
  maximum: number;
  now: number;
  until: number;
  /** The record as it was when the launches were planned. */
  plannedOn?: SlotsRecord;
}

/** Adds a claim for each request that has a free slot, and that nobody else is launching for. */
export function withClaims(
  record: SlotsRecord,
  count: SlotCount,
  requests: ClaimRequest[],
  { holder, maximum, now, until, plannedOn = record }: ClaimTerms,
): { record: SlotsRecord; refusals: (ClaimRefusal | undefined)[] } {
  const others = openClaims(record, count, now).filter((claim) => claim.holder !== holder);
  const free = maximum - slotsTaken(count, record);
  const own: Claim[] = [];
  // Nothing tells a scale set's jobs apart, so each claim that others have made since the count is taken to serve one.
  let claimedByOthers =
    record.claimsMade - count.claimsMade - record.claims.filter((one) => one.holder === holder).length;
  const wasCounted = ({ instanceId }: Claim) =>
    instanceId !== undefined && plannedOn.claims.some((claim) => claim.instanceId === instanceId);
  const refusals = requests.map(({ job, labelSet, isTrial, isForScaleSet }) => {
    const isRival = (claim: Claim) =>
      (!isForScaleSet && job !== undefined && claim.job === job) ||
      (isTrial && claim.labelSet === labelSet && !wasCounted(claim));
    if (others.some(isRival) || (isForScaleSet && claimedByOthers-- > 0)) return 'launch-in-progress';
    if (own.length >= free) return 'at-maximum';
    own.push({ holder, job, labelSet, at: now, until });
    return undefined;
  });
  return { record: { claimsMade: record.claimsMade + own.length, claims: [...others, ...own] }, refusals };
}

/** Replaces the holder's claims with one for each launch that worked. */
export function withClaimsSettled(
  record: SlotsRecord,
  holder: string,
  launched: Pick<Claim, 'job' | 'labelSet' | 'instanceId'>[],
  now: number,
): SlotsRecord {
  const isSettled = (claim: Claim) => launched.some(({ instanceId }) => instanceId === claim.instanceId);
  const others = record.claims.filter((claim) => claim.holder !== holder && claim.until > now && !isSettled(claim));
  return { ...record, claims: [...others, ...launched.map((claim) => ({ until: now + UNTIL_LISTED_MS, ...claim }))] };
}
