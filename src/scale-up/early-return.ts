// A dispatch that stays on the queue comes back after the visibility timeout, which would leave a freed slot empty for that
// long. So some are brought back early: a few of those that wait for a slot, and all that wait for a turn.
import type { QueueRecord } from '../fleet/dispatch.js';
import { ownerFor, ownerKey } from '../fleet/owner.js';
import type { LedgerServices } from '../ledger/ledger.js';
import type { ReturnsRecord } from '../ledger/records.js';
import { HOUR_MS, SECOND_MS } from '../runtime/clock.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed } from '../runtime/failure.js';
import type { ScaleUpSettings } from '../settings/handlers.js';
import { keepsMessage, type DispatchDecision, type DispatchReason } from './decision.js';

/** Of an owner's dispatches that wait for a slot, one batch comes back this often. */
const GROUP_INTERVAL_MS = 10 * SECOND_MS;
const GROUP_SIZE = 10;
/** Beyond this, our module's visibility timeout of 90 s brings a dispatch back about as soon. */
const LATEST_GROUP_MS = 80 * SECOND_MS;
/** Turns are booked up to 40 s ahead, so one that comes back by now finds a place before the line runs empty. */
const BRIEF_WAIT_SECONDS = 20;
/**
 * Our module dead-letters a message at 1,000 receives, and a job can be queued for 24 h. So a dispatch comes back early only
 * during its first 300 receives, and the others are then spaced to last the day, with an hour to spare.
 */
const MAX_RECEIVES = 1000;
const EARLY_RECEIVES = 300;
const DISPATCH_LIFE_MS = 25 * HOUR_MS;
const LATE_RETURN_SECONDS = { least: 90, most: 900 };

const WAITS_FOR_SLOT: DispatchReason[] = ['at-maximum', 'overdue'];
/** These are all over within a minute or two. */
const WAITS_BRIEFLY: DispatchReason[] = [
  'registration-limited',
  'token-writes-limited',
  'launch-in-progress',
  'runner-coming',
];

/** Gives each dispatch, named by its owner, the time at which it is to come back, or none if the groups are all full. */
export function planReturns(
  stored: ReturnsRecord | undefined,
  owners: string[],
  now: number,
): { record: ReturnsRecord; times: (number | undefined)[] } {
  const groups = new Map(Object.entries(stored ?? {}).filter(([, { at }]) => at > now + SECOND_MS));
  const times = owners.map((owner) => {
    const last = groups.get(owner);
    const group =
      last && last.count < GROUP_SIZE
        ? { at: last.at, count: last.count + 1 }
        : { at: (last?.at ?? now) + GROUP_INTERVAL_MS, count: 1 };
    if (group.at > now + LATEST_GROUP_MS) return undefined;
    groups.set(owner, group);
    return group.at;
  });
  return { record: Object.fromEntries(groups), times };
}

/** This is worked out at each receive, because one that is throttled or fails comes back sooner than was planned. */
export function lateReturnSeconds(receives: number, ageMs: number): number {
  const evenly = (DISPATCH_LIFE_MS - ageMs) / SECOND_MS / Math.max(1, MAX_RECEIVES - receives);
  return Math.min(Math.max(Math.ceil(evenly), LATE_RETURN_SECONDS.least), LATE_RETURN_SECONDS.most);
}

/** If this fails, the dispatches come back after the visibility timeout. */
export async function returnEarly(
  { ledger, queues, clock, log }: LedgerServices<'queues'>,
  { environment, scope, earlyReturnQueueUrl }: ScaleUpSettings,
  decisions: DispatchDecision[],
  records: QueueRecord[],
  deadline: Deadline,
): Promise<void> {
  if (!earlyReturnQueueUrl) return;
  const messages: { receiptHandle: string; seconds: number }[] = [];
  const waitingForSlot: { receiptHandle: string; owner: string }[] = [];
  for (const { messageId, reason, dispatch } of decisions.filter(keepsMessage)) {
    const { receiptHandle, attributes } = records.find((record) => record.messageId === messageId)!;
    if (!receiptHandle || !dispatch) continue;
    const receives = Number(attributes?.ApproximateReceiveCount);
    if (receives > EARLY_RECEIVES)
      messages.push({ receiptHandle, seconds: lateReturnSeconds(receives, clock.now() - dispatch.sentAt) });
    else if (WAITS_BRIEFLY.includes(reason)) messages.push({ receiptHandle, seconds: BRIEF_WAIT_SECONDS });
    else if (WAITS_FOR_SLOT.includes(reason))
      waitingForSlot.push({ receiptHandle, owner: ownerKey(ownerFor(dispatch.job.repository, scope)) });
  }

  if (waitingForSlot.length > 0) {
    let times: (number | undefined)[] = [];
    const book = (stored: ReturnsRecord | undefined) => {
      const plan = planReturns(
        stored,
        waitingForSlot.map(({ owner }) => owner),
        clock.now(),
      );
      times = plan.times;
      return plan.record;
    };
    await ledger.update('returns', environment, book, deadline);
    for (const [index, { receiptHandle }] of waitingForSlot.entries()) {
      const at = times[index];
      if (at !== undefined)
        messages.push({ receiptHandle, seconds: Math.max(1, Math.round((at - clock.now()) / SECOND_MS)) });
    }
  }

  const result = messages.length > 0 && (await attempt(queues.returnAfter(earlyReturnQueueUrl, messages, deadline)));
  if (failed(result)) log.warn('could not bring parked dispatches back early', { error: result.message });
}
