// An owner's slots are taken by its live instances, and by claims. A claim covers the time in which EC2 does not show the
// instance yet, and it is written conditionally, so invocations that run side by side cannot take the same slot.
import { hasEnded, isLive, isUnclaimedStandby, LIVE_STATES, type Instance } from '../fleet/instance.js';
import { ownerKey, type Owner } from '../fleet/owner.js';
import { inEnvironment, type TagFilter } from '../fleet/tags.js';
import type { LedgerServices } from '../ledger/ledger.js';
import type { Claim, PoolRecord } from '../ledger/records.js';
import { MINUTE_MS } from '../runtime/clock.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed, type Failure } from '../runtime/failure.js';

/** How long a claim stands after its launch. EC2 nearly always shows an instance within seconds. */
export const CLAIM_AFTER_LAUNCH_MS = 3 * MINUTE_MS;

export interface Slots {
  /** The environment's live instances without the unclaimed standbys, or those of them that the filter asked for. */
  instances: Instance[];
  /** Set if EC2 could not be read. */
  failure?: Failure;
  pool: PoolRecord;
  /** Claimed instances that have ended already, and whose slots are therefore free. */
  endedIds: Set<string>;
}

/** With a `filter`, the slots cannot be counted, which is enough where there is no maximum. */
export async function readSlots(
  { instances, ledger, clock }: LedgerServices<'instances'>,
  environment: string,
  filter: TagFilter | undefined,
  deadline: Deadline,
): Promise<Slots> {
  // EC2 cannot filter by owner for us, because its filters heed letter case and GitHub's names do not.
  const query = { states: LIVE_STATES, tags: { ...inEnvironment(environment), ...filter } };
  const [listed, pool = {}] = await Promise.all([
    attempt(instances.describe(query, deadline)),
    ledger.read('pool', environment, deadline),
  ]);
  if (failed(listed)) return { instances: [], failure: listed, pool, endedIds: new Set() };

  const slots = { instances: listed.filter((one) => !isUnclaimedStandby(one)), pool, endedIds: new Set<string>() };
  const ids = filter ? [] : unlistedClaims(slots, clock.now()).flatMap(({ instanceId }) => instanceId ?? []);
  const unlisted = ids.length > 0 ? await attempt(instances.describe({ ids }, deadline)) : [];
  for (const instance of failed(unlisted) ? [] : unlisted) if (hasLeft(instance)) slots.endedIds.add(instance.id);
  return slots;
}

/** A stopped instance frees its slot, unless it is a standby: EC2 can show one as stopped just after its start. */
const hasLeft = (instance: Instance) => (instance.standby ? hasEnded(instance) : !isLive(instance));

/** By dispatch key. */
export function standingClaims({ pool, endedIds }: Slots, now: number): Map<string, Claim> {
  const claims = Object.entries(pool.claims ?? {});
  return new Map(claims.filter(([, { until, instanceId = '' }]) => until > now && !endedIds.has(instanceId)));
}

function unlistedClaims(slots: Slots, now: number): Claim[] {
  const listed = new Set(slots.instances.map(({ id }) => id));
  return [...standingClaims(slots, now).values()].filter(({ instanceId = '' }) => !listed.has(instanceId));
}

export function slotsTaken(slots: Slots, owner: Owner, now: number): number {
  const key = ownerKey(owner);
  const instances = slots.instances.filter((instance) => instance.owner && ownerKey(instance.owner) === key);
  return instances.length + unlistedClaims(slots, now).filter((claim) => claim.owner === key).length;
}

export interface ClaimRequest {
  key: string;
  owner: Owner;
  jobId?: number;
}

/** Adds a claim for each request that has a free slot, and that nobody else is launching for. */
export function withClaims(
  slots: Slots,
  requests: ClaimRequest[],
  terms: { holder: string; maximum: number; now: number; until: number },
): PoolRecord {
  const { holder, maximum, now, until } = terms;
  const claims = Object.fromEntries(standingClaims(slots, now));
  const pool = { ...slots.pool, claims };
  for (const { key, owner, jobId } of requests) {
    const isTaken =
      key in claims ||
      (jobId !== undefined && Object.values(claims).some((claim) => claim.jobId === jobId && !claim.instanceId));
    if (isTaken || (maximum < Infinity && slotsTaken({ ...slots, pool }, owner, now) >= maximum)) continue;
    claims[key] = { holder, owner: ownerKey(owner), jobId, at: now, until };
  }
  return pool;
}

/** Keeps the holder's claims whose launches worked, by dispatch key to instance id, and frees the rest. */
export function withClaimsSettled(
  pool: PoolRecord,
  holder: string,
  launched: Map<string, string>,
  now: number,
): PoolRecord {
  const claims = Object.entries(pool.claims ?? {}).flatMap(([key, claim]): [string, Claim][] => {
    if (claim.holder !== holder) return claim.until > now ? [[key, claim]] : [];
    const instanceId = launched.get(key);
    return instanceId ? [[key, { ...claim, instanceId, until: now + CLAIM_AFTER_LAUNCH_MS }]] : [];
  });
  return { ...pool, claims: Object.fromEntries(claims) };
}
