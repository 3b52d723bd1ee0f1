// Reads a pool's claims and instances, and counts each owner's slots.
import { PLAIN } from '../demand/class.js';
import type { SlotCount } from '../demand/slots.js';
import { hasEnded, isLive, isUnclaimedStandby, LIVE_STATES, type Instance } from '../fleet/instance.js';
import { ownerKey } from '../fleet/owner.js';
import { inEnvironment } from '../fleet/tags.js';
import type { LedgerServices } from '../ledger/ledger.js';
import type { PoolRecord, SlotsRecord } from '../ledger/records.js';
import { earlierClaims } from '../ledger/stored-form.js';
import { groupBy } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed } from '../runtime/failure.js';

export const slotsId = (environment: string, owner: string): string => `${environment} ${owner}`;

export interface PoolRecords {
  pool: PoolRecord;
  /** By owner key. */
  slots: Map<string, SlotsRecord>;
}

export async function readPoolRecords(
  { ledger }: LedgerServices<never>,
  environment: string,
  owners: string[],
  deadline: Deadline,
): Promise<PoolRecords> {
  const ids = owners.map((owner) => slotsId(environment, owner));
  const [pool = {}, stored] = await Promise.all([
    ledger.read('pool', environment, deadline),
    ledger.readMany('slots', ids, deadline),
  ]);
  const recordOf = (owner: string) => stored.get(slotsId(environment, owner)) ?? earlierClaims(pool, owner, PLAIN);
  return { pool, slots: new Map(owners.map((owner) => [owner, recordOf(owner)])) };
}

/** The live instances, and any claimed ones that are not. Call it after reading `slots`, so that no launch falls in between. */
export async function listLiveInstances(
  { instances, clock }: LedgerServices<'instances'>,
  environment: string,
  slots: PoolRecords['slots'],
  deadline: Deadline,
): Promise<Instance[]> {
  // EC2 cannot filter by owner for us, because its filters heed letter case and GitHub's names do not.
  const live = await instances.describe({ states: LIVE_STATES, tags: inEnvironment(environment) }, deadline);
  const listed = new Set(live.map(({ id }) => id));
  const ids = [...slots.values()]
    .flatMap(({ claims }) => claims)
    .flatMap(({ instanceId, until }) =>
      instanceId && until > clock.now() && !listed.has(instanceId) ? instanceId : [],
    );
  const others = ids.length > 0 ? await attempt(instances.describe({ ids }, deadline)) : [];
  return failed(others) ? live : [...live, ...others];
}

/** A stopped instance frees its slot, unless it is a standby: EC2 can show one as stopped just after its start. */
const hasLeft = (instance: Instance) => (instance.standby ? hasEnded(instance) : !isLive(instance));

/** A standby takes no slot until it is claimed. */
export const holdsSlot = (instance: Instance): boolean => isLive(instance) && !isUnclaimedStandby(instance);

/** By owner key. */
export function countSlots(slots: PoolRecords['slots'], instances: Instance[], now: number): Map<string, SlotCount> {
  const holding = instances.filter(holdsSlot);
  const byOwner = groupBy(holding, ({ owner }) => owner && ownerKey(owner));
  const counts = new Map<string, SlotCount>();
  for (const [owner, { claimsMade, claims }] of slots) {
    const own: Instance[] = byOwner.get(owner) ?? [];
    const count = { taken: own.length, claimsMade, shown: new Set<string>() };
    for (const { instanceId, job } of claims.filter(({ until }) => until > now)) {
      const instance = instanceId ? instances.find(({ id }) => id === instanceId) : undefined;
      const isListed = instance !== undefined && (hasLeft(instance) || own.includes(instance));
      if (!isListed) count.taken += 1;
      // Otherwise the claim stays open, because until the instance is tagged only the claim says which job it is for.
      else if (hasLeft(instance) || instance.launchedFor || instance.dispatch || job === undefined)
        count.shown.add(instance.id);
    }
    counts.set(owner, count);
  }
  return counts;
}
