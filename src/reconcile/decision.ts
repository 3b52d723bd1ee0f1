import type { Pool } from '../fleet/pools.js';
import type { QueuedJob } from './demand.js';

export const RECONCILE_CATEGORIES = ['dispatched', 'would-dispatch', 'covered', 'held', 'gone', 'failed'] as const;
export type ReconcileCategory = (typeof RECONCILE_CATEGORIES)[number];

/** Reason code to census category and meaning. The codes are promised for good. */
export const RECONCILE_REASONS = {
  stranded: ['dispatched', 'queued for some minutes, with no runner on its way'],
  probe: ['dispatched', 'stranded, and sent alone because the last launches never came online'],
  'runner-coming': ['covered', 'a runner that can take it is idle or booting'],
  'dispatch-waiting': ['covered', 'a dispatch is on the queue, or a webhook is being redelivered'],
  'too-recent': ['held', 'not queued for RECONCILE_MIN_QUEUED_SECONDS yet'],
  'allowance-spent': ['held', 'it has no attempt open at its age'],
  'launches-failing': ['held', 'the last launches never came online, and a probe is out'],
  'no-longer-queued': ['gone', 'it started or ended during this run'],
  'supply-unknown': ['failed', 'the queue, the instances or the runners could not be read'],
  'send-failed': ['failed', 'the dispatch could not be sent'],
} as const satisfies Record<string, readonly [ReconcileCategory, string]>;

export interface JobDecision extends QueuedJob {
  reason: keyof typeof RECONCILE_REASONS;
  dispatch?: { pool: Pool; attempt: number };
  error?: string;
}
