// Whoever starts or terminates a standby claims it first. EC2 has no conditional call, and its listings lag, so without
// the claim two jobs could be given one instance, or a sweep could terminate one that has just been started.
import { MINUTE_MS } from '../runtime/clock.js';
import type { Deadline } from '../runtime/deadline.js';
import { failed, type Failure } from '../runtime/failure.js';
import type { LedgerServices } from './ledger.js';
import type { StandbysRecord } from './records.js';

/**
 * This is Lambda's longest run, plus five minutes for EC2 to show a change, so that nobody still acts on a listing from
 * before the claim. A standby that is stopped and untagged by then was never registered, so it can be claimed again.
 */
const CLAIM_LIFE_MS = 20 * MINUTE_MS;

export interface Claimant {
  environment: string;
  holder: string;
}

/** Claims the first `count` of `ids` that nobody else has, and returns those. */
export async function claimStandbys(
  { ledger, clock }: LedgerServices<never>,
  { environment, holder }: Claimant,
  ids: string[],
  count: number,
  deadline: Deadline,
): Promise<string[] | Failure> {
  let claimed: string[] = [];
  const change = (record: StandbysRecord = {}) => {
    const now = clock.now();
    const standing = Object.entries(record.claims ?? {}).filter(([, { at }]) => now - at < CLAIM_LIFE_MS);
    const claims = Object.fromEntries(standing);
    claimed = ids.filter((id) => (claims[id]?.holder ?? holder) === holder).slice(0, count);
    for (const id of claimed) claims[id] = { holder, at: now };
    return claimed.length > 0 ? { ...record, claims } : undefined;
  };
  const written = await ledger.update('standbys', environment, change, deadline);
  return failed(written) ? written : claimed;
}

export async function giveBackStandbys(
  { ledger }: LedgerServices<never>,
  { environment, holder }: Claimant,
  deadline: Deadline,
): Promise<void> {
  const change = (record: StandbysRecord = {}) => ({
    ...record,
    claims: Object.fromEntries(Object.entries(record.claims ?? {}).filter(([, claim]) => claim.holder !== holder)),
  });
  await ledger.update('standbys', environment, change, deadline);
}
