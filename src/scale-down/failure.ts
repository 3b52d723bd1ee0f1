// Decides whether a sweep fails its invocation, which is what raises the alarm.
import { categoryOf, isRemoval, type InstanceDecision } from './decision.js';

/** If fewer removals than this all fail, that could be bad luck, and only the census shows it. */
const FAILED_REMOVALS_TO_FAIL = 3;

interface Sweep {
  planned: InstanceDecision[];
  /** What became of the removals that were planned. */
  candidates: InstanceDecision[];
  decisions: InstanceDecision[];
  staleIdleTags: number;
}

/** Why the sweep could not do its job, if it could not. */
export function sweepFailure({ planned, candidates, decisions, staleIdleTags }: Sweep): string | undefined {
  const problems: string[] = [];
  const readFailures = planned.filter(({ instance }) => instance.owner).map(({ reading }) => reading.failure);
  if (readFailures.length > 0 && readFailures.every(Boolean)) {
    problems.push(`could not read any runner: ${readFailures[0]!.message}`);
  }

  const failures = candidates.flatMap((one) => (['unknown', 'failed'].includes(categoryOf(one)) && one.failure) || []);
  const allFailed = failures.length === candidates.length && failures.length >= FAILED_REMOVALS_TO_FAIL;
  const cause = failures.find(({ kind }) => kind === 'denied') ?? (allFailed ? failures[0] : undefined);
  if (cause && !candidates.some(isRemoval)) problems.push(`could not remove any instance: ${cause.message}`);

  if (staleIdleTags > 0) problems.push(`${staleIdleTags} idle tag(s) could not be cleared`);
  const untagged = decisions.find(({ reason, failure }) => reason === 'tagging-failed' && failure?.kind === 'denied');
  if (untagged) problems.push(untagged.failure!.message);
  return problems.join('; ') || undefined;
}
