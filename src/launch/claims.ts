// Writes the claims on slots, before a launch and after it. `demand/slots.ts` has the rules.
import { withClaims, withClaimsSettled, type ClaimRefusal } from '../demand/slots.js';
import { ownerKey } from '../fleet/owner.js';
import type { LedgerServices } from '../ledger/ledger.js';
import type { SlotsRecord } from '../ledger/records.js';
import type { ObservedPool } from '../observe/pool.js';
import { slotsId } from '../observe/slots.js';
import { SECOND_MS } from '../runtime/clock.js';
import { groupBy, mapConcurrently } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import { failed } from '../runtime/failure.js';
import { LAUNCH_TIME } from '../runtime/time-budgets.js';
import { labelSetOfKind, type LaunchOrder, type LaunchResults } from './result.js';

/** A claim that a crash leaves behind outlasts its invocation by this much, so that EC2 can show what it launched. */
const CLAIM_GRACE_MS = 15 * SECOND_MS;

interface Claimant {
  environment: string;
  maximumCount: number;
  holder: string;
}

const byOwner = (orders: LaunchOrder[]) => [...groupBy(orders, ({ owner }) => ownerKey(owner))];

/** A scale set's launch names no job, so its dispatch stands in for one. */
const claimFor = (order: LaunchOrder) => ({
  job: order.job?.id.toString() ?? order.dispatchKey,
  labelSet: labelSetOfKind(order),
});

/** Returns the results of the orders that got no claim. */
export async function claimSlots(
  { ledger, clock }: LedgerServices<never>,
  { environment, maximumCount: maximum, holder }: Claimant,
  orders: LaunchOrder[],
  { slots, counts }: ObservedPool,
  deadline: Deadline,
): Promise<LaunchResults> {
  const refused: LaunchResults = new Map();
  const now = clock.now();
  const terms = { holder, maximum, now, until: now + deadline.remainingMs + CLAIM_GRACE_MS };
  const claimBy = LAUNCH_TIME.claim(deadline);

  await mapConcurrently(byOwner(orders), async ([owner, ofOwner]) => {
    const requests = ofOwner.map((order) => ({
      isTrial: order.isTrial,
      isForScaleSet: !!order.scaleSet && !!order.dispatchKey,
      ...claimFor(order),
    }));
    let refusals: (ClaimRefusal | undefined)[] = [];
    const claim = (current: SlotsRecord = slots.get(owner)!) => {
      const result = withClaims(current, counts.get(owner)!, requests, { plannedOn: slots.get(owner), ...terms });
      refusals = result.refusals;
      return refusals.includes(undefined) ? result.record : undefined;
    };
    const written = await ledger.update('slots', slotsId(environment, owner), claim, claimBy);
    for (const [index, order] of ofOwner.entries()) {
      if (failed(written)) refused.set(order, { reason: 'slots-unknown', error: written.message });
      else if (refusals[index]) refused.set(order, { reason: refusals[index] });
    }
  });
  return refused;
}

/** Keeps the claims of the launches that worked until EC2 lists their instances, and frees the rest. */
export async function settleClaims(
  { ledger, clock }: LedgerServices<never>,
  { environment, holder }: Claimant,
  claimed: LaunchOrder[],
  results: LaunchResults,
  deadline: Deadline,
): Promise<void> {
  await mapConcurrently(byOwner(claimed), ([owner, ofOwner]) => {
    const launched = ofOwner.flatMap((order) => {
      const result = results.get(order)!;
      return 'instanceId' in result ? { instanceId: result.instanceId, ...claimFor(order) } : [];
    });
    const settle = (record: SlotsRecord | undefined) =>
      record && withClaimsSettled(record, holder, launched, clock.now());
    return ledger.update('slots', slotsId(environment, owner), settle, deadline);
  });
}
