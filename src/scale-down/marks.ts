// The marks are the tags in which one sweep leaves its readings for the next: idle, hung, orphan and refusing. The request to
// retire is written and withdrawn with them.
import type { Services } from '../fleet/ports.js';
import { isNotBusy } from '../fleet/reading.js';
import {
  beyondScanTag,
  hungTag,
  idleTag,
  ORPHAN_TAG_KEYS,
  orphanTags,
  refusingTag,
  retireTag,
  TAG,
  type Tags,
} from '../fleet/tags.js';
import { clearSpanTag } from '../idle-confirmation/span-tags.js';
import { callInBatches } from '../runtime/batches.js';
import type { Deadline } from '../runtime/deadline.js';
import type { Failure } from '../runtime/failure.js';
import { categoryOf, withFailure, type InstanceDecision, type SweepReason } from './decision.js';
import { startsLongWindow } from './long-window.js';
import { isRefusal, needsWithdrawal, refusingSince } from './retirement.js';

const foundWorking = ({ reason }: InstanceDecision) =>
  reason === 'job-running' || reason === 'busy-on-deregister' || reason === 'retirement-refused';

/** This applies to every instance, even one that is kept for another reason. */
export const breaksIdleSpan = (decision: InstanceDecision): boolean =>
  foundWorking(decision) || !(isNotBusy(decision.reading) || decision.reading.state === 'unread');

/** `job-arriving` starts one too if there is none, as with a window of 0, because the span limits how long that can go on. */
export const startsIdleSpan = ({ reason, idleSince }: InstanceDecision): boolean =>
  reason === 'window-started' || (reason === 'job-arriving' && idleSince === undefined);

/** It was seen working, or is wanted, so a later refusal may be for another job. */
const breaksRefusals = (decision: InstanceDecision) =>
  decision.reading.state === 'busy' || decision.reason === 'job-running' || categoryOf(decision) === 'kept';

const breaksHungSpan = ({ reading }: InstanceDecision) => reading.state !== 'hung' && reading.state !== 'unread';

const disprovesOrphan = (decision: InstanceDecision) => foundWorking(decision) || decision.reading.runners.length > 0;

export interface Marked {
  decisions: InstanceDecision[];
  /** Idle tags that still stand although their span is broken. */
  staleIdleTags: number;
}

/** Writes and clears the marks that the decisions call for. */
export async function writeMarks(
  { instances, clock }: Services<'instances'>,
  decisions: InstanceDecision[],
  deadline: Deadline,
): Promise<Marked> {
  if (decisions.length === 0) return { decisions, staleIdleTags: 0 };
  const idsWhere = (test: (decision: InstanceDecision) => unknown) =>
    decisions.filter(test).map(({ instance }) => instance.id);
  const is = (reason: SweepReason) => (decision: InstanceDecision) => decision.reason === reason;
  const set = (test: (decision: InstanceDecision) => boolean, tagsAt: (now: number) => Tags) =>
    callInBatches(idsWhere(test), (batch) => instances.tag(batch, tagsAt(now), deadline));
  const noLongerIdle = idsWhere((one) => one.instance.idleMark !== undefined && breaksIdleSpan(one));
  const noLongerHung = idsWhere((one) => one.instance.hungMark !== undefined && breaksHungSpan(one));
  const noLongerRefusing = idsWhere((one) => one.instance.refusingMark !== undefined && breaksRefusals(one));
  const noLongerOrphans = idsWhere((one) => one.instance.orphan && disprovesOrphan(one));

  // This is later than every reading, so a span is never counted from before its first one.
  const now = clock.now();
  const results = await Promise.all([
    clearSpanTag(instances, TAG.idleSince, noLongerIdle, deadline),
    clearSpanTag(instances, TAG.hungSince, noLongerHung, deadline),
    callInBatches(noLongerOrphans, (batch) => instances.untag(batch, ORPHAN_TAG_KEYS, deadline)),
    clearSpanTag(instances, TAG.retire, idsWhere(needsWithdrawal), deadline),
    clearSpanTag(instances, TAG.refusingSince, noLongerRefusing, deadline),
    set(is('retirement-requested'), retireTag),
    set(startsIdleSpan, idleTag),
    set((one) => startsLongWindow(one, now), beyondScanTag),
    set((one) => isRefusal(one) && refusingSince(one.instance, now) === undefined, refusingTag),
    set(is('hung-suspected'), hungTag),
    set(is('orphan-suspected'), orphanTags),
  ]);
  const failures = new Map(results.flatMap(ofExistingInstances));
  return {
    decisions: decisions.map((decision) => {
      const failure = failures.get(decision.instance.id);
      return failure ? withFailure(decision, 'tagging-failed', failure) : decision;
    }),
    staleIdleTags: ofExistingInstances(results[0]).length,
  };
}

/** An instance that has vanished needs no tag. */
const ofExistingInstances = (failures: Map<string, Failure>) =>
  [...failures].filter(([, { kind }]) => kind !== 'not-found');
