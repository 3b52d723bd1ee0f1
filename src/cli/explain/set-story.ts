// Why a scale set's job waits. No runner is launched for one job in particular, so the answer is the set's.
import { describeScaleSet, type ScaleSetName } from '../../fleet/scale-set.js';
import { MINUTE_MS } from '../../runtime/clock.js';
import { categoryOf, DISPATCH_REASONS, type DispatchReason } from '../../scale-up/decision.js';
import type { DeployedPool } from '../deployment/deployment.js';
import { readScaleSet, type ScaleSetView } from '../fleet/scale-set.js';
import type { Sources } from '../fleet/sources.js';
import { searchLoggedDecisions } from '../records/logs.js';

/** While jobs wait, scale-up decides about the set at least once a minute. */
const RECENT_MS = 3 * MINUTE_MS;
/** These say nothing of the set's jobs. */
const PASSED_OVER = ['duplicate', 'set-outdated'];

export interface SetStory extends ScaleSetView {
  /** Scale-up's latest decision about the set. If it launched some runners and could not launch others, it is the latter. */
  lastDecision: { reason: DispatchReason; error?: string } | undefined;
}

export async function readSetStory(sources: Sources, pool: DeployedPool, set: ScaleSetName): Promise<SetStory> {
  const scaleUps = pool.handlers.filter(({ name }) => name === 'scaleUpHandler');
  const [view, lines] = await Promise.all([
    readScaleSet(sources, set),
    searchLoggedDecisions(sources, scaleUps, describeScaleSet(set), sources.aws.clock.now() - RECENT_MS),
  ]);
  const last = lines.findLast(
    ({ reason, dryRun }) => !dryRun && reason in DISPATCH_REASONS && !PASSED_OVER.includes(reason),
  );
  return { ...view, lastDecision: last && { reason: last.reason as DispatchReason, error: last.error } };
}

export const hasRunnerComing = ({ reason }: { reason: DispatchReason }): boolean =>
  reason === 'set-served' || categoryOf(reason) === 'launched';
