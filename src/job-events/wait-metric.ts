import type { Report } from '../report/decision.js';
import { SECOND_MS } from '../runtime/clock.js';

/** The time from a job's creation to its start, and the pool whose instance took it. */
export interface JobWait {
  environment: string;
  ms: number;
}

/** An alarm on a percentile reads one metric, so the webhook and job events publish under a service that they share. */
const SHARED_SERVICE = 'jobs';

export function waitMetric(wait: JobWait | undefined, settings: { metrics: boolean }): Report<never>['otherMetrics'] {
  if (!wait || !settings.metrics) return [];
  const dimensions = { service: SHARED_SERVICE, Environment: wait.environment };
  return [{ counts: { JobWaitSeconds: wait.ms / SECOND_MS }, dimensions }];
}
