import { describeScaleSet } from '../fleet/scale-set.js';
import { waitMetric, type JobWait } from '../job-events/wait-metric.js';
import type { Report, ReportFormat } from '../report/decision.js';
import { MINUTE_MS } from '../runtime/clock.js';
import type { Target } from './listener.js';

/** Reason code to census category and meaning. The codes are promised for good. */
export const SET_REASONS = {
  listened: ['listened', 'the listener had the session, and passed on what it heard'],
  'pool-paused': ['paused', 'an operator has paused the pool, so the set asks for no jobs'],
  'session-taken': ['taken', 'another listener has the session, or a run that crashed still has'],
  'listen-failed': ['failed', 'the set could not be found, made or read, or its dispatch could not be sent'],
} as const;

/** A session that a crash has left behind frees well within this. */
const PASSES_WITHIN_MS = 4 * MINUTE_MS;

/** What one run did about one set. */
export interface SetDecision {
  target: Target;
  reason: keyof typeof SET_REASONS;
  error?: string;
  troubleSince?: number;
  hadSession?: boolean;
  /** The set was missing. */
  isNew?: boolean;
  waiting?: number;
  messages?: number;
  dispatches?: number;
  waits?: JobWait[];
}

export const SCALE_SET_REPORT: ReportFormat<SetDecision, SetDecision['reason']> = {
  census: { noun: 'scale set(s)', metricPrefix: 'ScaleSets', categories: ['listened', 'paused', 'taken', 'failed'] },
  describe({ target, reason, error, isNew, waiting, messages, dispatches }, applied) {
    const [category, meaning] = SET_REASONS[reason];
    const scaleSet = describeScaleSet(target.spec);
    const made = isNew ? ` (${applied ? 'just made' : 'would be made'})` : '';
    return {
      reason,
      category,
      level: error ? 'warn' : 'info',
      message: `${scaleSet}${made}: ${applied || error ? meaning : 'would listen'}`,
      error,
      details: { scaleSet, pool: target.environment, waiting, messages, dispatches },
    };
  },
};

/** The run has failed if a set could not be listened to, unless that may well be over by the next run. */
export function failureOf(decisions: SetDecision[], now: number): string | undefined {
  const unheard = decisions.filter(({ reason, hadSession, error, troubleSince = now }) => {
    const mayPass = reason === 'session-taken' || hadSession;
    return error !== undefined && (!mayPass || now - troubleSince > PASSES_WITHIN_MS);
  });
  return (
    unheard.map(({ target, error }) => `could not listen to ${describeScaleSet(target.spec)}: ${error}`).join('; ') ||
    undefined
  );
}

export const metricsOf = (decisions: SetDecision[], settings: { metrics: boolean }): Report<never>['otherMetrics'] =>
  decisions.flatMap(({ waits = [] }) => waits.flatMap((wait) => waitMetric(wait, settings) ?? []));
