import { callInBatches } from '../fleet/batches.js';
import type { Services } from '../fleet/ports.js';
import { TAG, type Tags } from '../fleet/tags.js';
import { clearSpanTag } from '../idle-confirmation/span-tags.js';
import type { Deadline } from '../runtime/deadline.js';
import type { Failure } from '../runtime/failure.js';
import { toIsoTime } from '../runtime/iso-time.js';
import { isNotBusy } from './reading.js';
import { withFailure, type SweepReason, type Verdict } from './verdict.js';

const foundWorking = ({ reason }: Verdict) => reason === 'job-running' || reason === 'busy-on-deregister';

/** Holds for every instance, whatever it is kept for. */
export const breaksIdleSpan = (verdict: Verdict): boolean =>
  foundWorking(verdict) || !(isNotBusy(verdict.reading) || verdict.reading.state === 'unread');

const breaksHungSpan = ({ reading }: Verdict) => reading.state !== 'hung' && reading.state !== 'unread';

const disprovesOrphan = (verdict: Verdict) => foundWorking(verdict) || verdict.reading.runners.length > 0;

export interface Marked {
  outcomes: Verdict[];
  /** Idle tags that still stand although their span is broken. */
  staleIdleTags: number;
}

/** Writes and clears the tags that the verdicts call for. */
export async function writeMarks(
  { instances, clock }: Services<'instances'>,
  verdicts: Verdict[],
  deadline: Deadline,
): Promise<Marked> {
  const idsOf = (test: (verdict: Verdict) => boolean) => verdicts.filter(test).map(({ instance }) => instance.id);
  const marked = (key: string, test: (verdict: Verdict) => boolean) =>
    idsOf((verdict) => key in verdict.instance.tags && test(verdict));
  const set = (reason: SweepReason, tags: Tags) =>
    callInBatches(
      idsOf((verdict) => verdict.reason === reason),
      (batch) => instances.tag(batch, tags, deadline),
    );

  // Later than every reading, so a span is never counted from before its first one.
  const now = toIsoTime(clock.now());
  const results = await Promise.all([
    clearSpanTag(instances, TAG.idleSince, marked(TAG.idleSince, breaksIdleSpan), deadline),
    clearSpanTag(instances, TAG.hungSince, marked(TAG.hungSince, breaksHungSpan), deadline),
    callInBatches(marked(TAG.orphan, disprovesOrphan), (batch) =>
      instances.untag(batch, [TAG.orphan, TAG.orphanSince], deadline),
    ),
    set('window-started', { [TAG.idleSince]: now }),
    set('hung-suspected', { [TAG.hungSince]: now }),
    set('orphan-suspected', { [TAG.orphan]: 'true', [TAG.orphanSince]: now }),
  ]);
  // An instance that has vanished needs no tag.
  const real = (failures: Map<string, Failure>) => [...failures].filter(([, { kind }]) => kind !== 'not-found');
  const failures = new Map(results.flatMap(real));
  const outcomes = verdicts.map((verdict) => {
    const failure = failures.get(verdict.instance.id);
    return failure ? withFailure(verdict, 'tagging-failed', failure) : verdict;
  });
  return { outcomes, staleIdleTags: real(results[0]).length };
}
