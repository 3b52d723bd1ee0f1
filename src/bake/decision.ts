import type { Decision, ReportFormat } from '../report/decision.js';

/** Reason code to action and meaning. The codes are promised for good. */
export const BAKE_REASONS = {
  'bake-due': ['launch', 'the pool has no image of its present base, release and hooks'],
  'bake-installing': ['keep', 'it has not sealed its disk and stopped yet'],
  'bake-installed': ['image', 'it has installed everything and stopped'],
  'bake-imaging': ['keep', 'EC2 is making its image'],
  'bake-superseded': ['drop', 'the base, the release or the hooks have changed since it began'],
  'bake-failed': ['drop', 'it has made no image'],
  'bake-waiting': ['wait', 'the last bakes failed, so the next comes after a pause'],
  'bake-given-up': ['wait', 'too many bakes or images of this base, release and hooks have failed today'],
  'image-made': ['keep', 'it is ready for its first trial'],
  'image-on-trial': ['keep', 'it gets a few launches at a time, until enough have booted'],
  'image-good': ['keep', 'its boots work'],
  'image-rejected': ['drop', 'its boots fail, so the pool goes back to the last good image or the base'],
  'image-replaced': ['drop', 'a newer image takes its place'],
  'image-outdated': ['drop', 'it has other hooks than the pool, or has waited a week for a successor'],
  'image-gone': ['drop', 'EC2 no longer has it, or it has been disabled'],
  'pool-paused': ['wait', 'a paused pool keeps no image'],
  'bake-leftover': ['remove', 'no bake needs it, and no launch uses it'],
} as const;

export type BakeReason = keyof typeof BAKE_REASONS;

export interface BakeDecision {
  reason: BakeReason;
  /** The id of the instance, image or snapshot, if it is about one. */
  id?: string;
  /** What was found wrong. */
  problem?: string;
  /** Why the decision could not be carried out. */
  error?: string;
}

const ACTIONS = {
  launch: ['launched', 'launch'],
  image: ['asked for an image of', 'ask for an image of'],
  keep: ['kept', 'keep'],
  drop: ['dropped', 'drop'],
  remove: ['removed', 'remove'],
} as const;

const CATEGORIES = {
  launch: 'started',
  image: 'kept',
  keep: 'kept',
  drop: 'dropped',
  remove: 'removed',
  wait: 'waiting',
};

const TROUBLE: BakeReason[] = ['bake-failed', 'bake-given-up', 'image-rejected', 'image-gone'];

export function describeBake({ reason, id, problem, error }: BakeDecision, applied: boolean): Decision<BakeReason> {
  const [action, meaning] = BAKE_REASONS[reason];
  const subject = id ?? 'a bake';
  const worded = ([done, toDo]: readonly [string, string]) =>
    error ? `could not ${toDo}` : applied ? done : `would ${toDo}`;
  const isRoutine = (action === 'keep' && reason !== 'image-made') || action === 'wait';
  return {
    reason,
    level: error || TROUBLE.includes(reason) ? 'warn' : isRoutine ? 'debug' : 'info',
    message: `${action === 'wait' ? 'no bake' : `${worded(ACTIONS[action])} ${subject}`}: ${meaning}`,
    error: error ?? problem,
    details: { bakePart: id },
  };
}

export const BAKE_REPORT: ReportFormat<BakeDecision, BakeReason> = {
  census: {
    noun: 'bake(s) and image(s)',
    metricPrefix: 'Bake',
    categories: ['started', 'kept', 'dropped', 'removed', 'waiting', 'failed'],
  },
  describe: (decision, applied) => ({
    ...describeBake(decision, applied),
    category: decision.error ? 'failed' : CATEGORIES[BAKE_REASONS[decision.reason][0]],
  }),
};
