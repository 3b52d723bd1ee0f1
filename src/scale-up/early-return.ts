// A dispatch that stays on the queue comes back after the visibility timeout. That would leave a freed slot empty for too
// long, and would have a long queue read over and over. So scale-up chooses the time, and spaces the dispatches out.
import type { QueueRecord } from '../fleet/dispatch.js';
import { ownerFor, ownerKey } from '../fleet/owner.js';
import type { LedgerServices } from '../ledger/ledger.js';
import type { ReturnsRecord } from '../ledger/records.js';
import { HOUR_MS, MINUTE_MS, SECOND_MS } from '../runtime/clock.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed } from '../runtime/failure.js';
import type { ScaleUpSettings } from '../settings/handlers.js';
import { keepsMessage, type DispatchDecision, type DispatchReason } from './decision.js';

const GROUP_SIZE = 10;
/** Our module's visibility timeout. */
const USUAL_RETURN_MS = 90 * SECOND_MS;

/** How often a group of an owner's dispatches comes back, and how far ahead the groups go. */
interface Pace {
  intervalMs: number;
  latestMs: number;
}

/** The first few groups of parked dispatches come back this often, to see whether a slot is free. */
const SLOT_PACE: Pace = { intervalMs: 10 * SECOND_MS, latestMs: 80 * SECOND_MS };
/** The rest of a backlog comes back no faster than it could be launched, but soon enough not to be taken for lost. */
const backlogPace = (launchesPerSecond: number): Pace => ({
  intervalMs: (GROUP_SIZE * SECOND_MS) / launchesPerSecond,
  latestMs: 10 * MINUTE_MS,
});
/** Turns are booked up to 40 s ahead, so one that comes back by now finds a place before the line runs empty. */
const BRIEF_WAIT_MS = 20 * SECOND_MS;
/**
 * Our module dead-letters a message at 1,000 receives, and a job can be queued for 24 h. So a dispatch comes back early only
 * during its first 300 receives, and the others are then spaced to last the day, with an hour to spare.
 */
const MAX_RECEIVES = 1000;
const EARLY_RECEIVES = 300;
const DISPATCH_LIFE_MS = 25 * HOUR_MS;
const LATE_RETURN_SECONDS = { least: 90, most: 900 };

const WAITS_FOR_SLOT: DispatchReason[] = ['at-maximum', 'overdue'];
const WAITS_FOR_TURN: DispatchReason[] = ['registration-limited', 'token-writes-limited'];
const WAITS_BRIEFLY: DispatchReason[] = ['launch-in-progress', 'runner-coming'];

/** Puts a dispatch in the last group under `key`, and returns when that comes back. Undefined if the groups are all full. */
function joinGroup(groups: Map<string, ReturnsRecord[string]>, key: string, pace: Pace, now: number) {
  const last = groups.get(key);
  const group =
    last && last.count < GROUP_SIZE
      ? { at: last.at, count: last.count + 1 }
      : { at: Math.round((last?.at ?? now) + pace.intervalMs), count: 1 };
  if (group.at > now + pace.latestMs) return undefined;
  groups.set(key, group);
  return group.at - now;
}

/** How long each dispatch is to stay away. Undefined leaves that to the visibility timeout. */
export function planReturns(
  stored: ReturnsRecord | undefined,
  waiting: { owner: string; forSlot: boolean }[],
  launchesPerSecond: number,
  now: number,
): { record: ReturnsRecord; delaysMs: (number | undefined)[] } {
  const groups = new Map(Object.entries(stored ?? {}).filter(([, { at }]) => at > now + SECOND_MS));
  const pace = backlogPace(launchesPerSecond);
  const delaysMs = waiting.map(({ owner, forSlot }) => {
    const soon = forSlot ? joinGroup(groups, owner, SLOT_PACE, now) : undefined;
    if (soon !== undefined) return soon;
    const inBacklog = joinGroup(groups, `${owner} backlog`, pace, now) ?? pace.latestMs;
    if (!forSlot) return Math.max(inBacklog, BRIEF_WAIT_MS);
    return inBacklog > USUAL_RETURN_MS ? inBacklog : undefined;
  });
  return { record: Object.fromEntries(groups), delaysMs };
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
  launchesPerSecond: number,
  deadline: Deadline,
): Promise<void> {
  if (!earlyReturnQueueUrl) return;
  const messages: { receiptHandle: string; seconds: number }[] = [];
  const waiting: { receiptHandle: string; owner: string; forSlot: boolean }[] = [];
  for (const { messageId, reason, dispatch } of decisions.filter(keepsMessage)) {
    const { receiptHandle, attributes } = records.find((record) => record.messageId === messageId)!;
    if (!receiptHandle || !dispatch) continue;
    const receives = Number(attributes?.ApproximateReceiveCount);
    const forSlot = WAITS_FOR_SLOT.includes(reason);
    if (receives > EARLY_RECEIVES)
      messages.push({ receiptHandle, seconds: lateReturnSeconds(receives, clock.now() - dispatch.sentAt) });
    else if (WAITS_BRIEFLY.includes(reason)) messages.push({ receiptHandle, seconds: BRIEF_WAIT_MS / SECOND_MS });
    else if (forSlot || WAITS_FOR_TURN.includes(reason))
      waiting.push({ receiptHandle, forSlot, owner: ownerKey(ownerFor(dispatch.job.repository, scope)) });
  }

  if (waiting.length > 0) {
    // This stands if the record cannot even be read.
    let plan = planReturns(undefined, waiting, launchesPerSecond, clock.now());
    const book = (stored: ReturnsRecord | undefined) =>
      (plan = planReturns(stored, waiting, launchesPerSecond, clock.now())).record;
    await ledger.update('returns', environment, book, deadline);
    for (const [index, { receiptHandle }] of waiting.entries()) {
      const ms = plan.delaysMs[index];
      if (ms !== undefined) messages.push({ receiptHandle, seconds: Math.max(1, Math.round(ms / SECOND_MS)) });
    }
  }

  const result = messages.length > 0 && (await attempt(queues.returnAfter(earlyReturnQueueUrl, messages, deadline)));
  if (failed(result)) log.warn('could not bring parked dispatches back early', { error: result.message });
}
