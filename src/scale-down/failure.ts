import { categoryOf, isRemoval, type Verdict } from './verdict.js';

/** Fewer could be bad luck, which the census counts. */
const FEWEST_FAILURES_TO_FAIL = 3;

/** Why the sweep could not do its job, if it could not. `removals` are the outcomes of its candidates. */
export function sweepFailure(
  planned: Verdict[],
  removals: Verdict[],
  outcomes: Verdict[],
  staleIdleTags: number,
): string | undefined {
  const problems: string[] = [];
  const unread = planned.filter(({ owner }) => owner).map(({ reading }) => reading.failure);
  if (unread.length > 0 && unread.every(Boolean)) problems.push(`could not read any runner: ${unread[0]!.message}`);

  const failures = removals.flatMap((one) =>
    ['unknown', 'failed'].includes(categoryOf(one, false)) ? (one.failure ?? []) : [],
  );
  const allFailed = failures.length === removals.length && failures.length >= FEWEST_FAILURES_TO_FAIL;
  const cause = failures.find(({ kind }) => kind === 'denied') ?? (allFailed ? failures[0] : undefined);
  if (cause && !removals.some(isRemoval)) problems.push(`could not remove any instance: ${cause.message}`);

  if (staleIdleTags > 0) problems.push(`${staleIdleTags} idle tag(s) could not be cleared`);
  const untagged = outcomes.find(({ reason, failure }) => reason === 'tagging-failed' && failure?.kind === 'denied');
  if (untagged) problems.push(untagged.failure!.message);
  return problems.join('; ') || undefined;
}
