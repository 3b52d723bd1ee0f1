import type { Pool } from '../fleet/pools.js';
import type { JobRecord } from '../ledger/job-record.js';

export const RECONCILE_CATEGORIES = ['dispatched', 'would-dispatch', 'covered', 'held', 'gone', 'failed'] as const;
export type ReconcileCategory = (typeof RECONCILE_CATEGORIES)[number];

/** Reason code to census category and meaning. The codes are promised for good. */
export const RECONCILE_REASONS = {
  stranded: ['dispatched', 'queued for some minutes, with no runner on its way'],
  probe: ['dispatched', 'stranded, and sent alone because the last launches never came online'],
  'turn-came': ['dispatched', 'GitHub was holding it back, and a job of its run has ended'],
  'hold-probe': ['dispatched', 'GitHub was holding it back, and it is time to see whether it still does'],
  'runner-coming': ['covered', 'a runner that can take it is idle or booting'],
  'dispatch-waiting': ['covered', 'its dispatch is on the queue'],
  'too-recent': ['held', 'not queued for RECONCILE_MIN_QUEUED_SECONDS yet'],
  pausing: ['held', 'the pause after its last launch or dispatch is not over'],
  'held-by-github': ['held', 'it stayed queued beside an idle runner that could take it'],
  'not-ready': ['held', 'it waits for an approval or for its concurrency group'],
  'pool-paused': ['held', 'an operator has paused every pool that would take it'],
  'launch-limit': ['held', 'it has had all its launches'],
  // This no longer occurs. It is listed so that the code is never given another meaning.
  'allowance-spent': ['held', 'it has no attempt open at its age'],
  'launches-failing': ['held', 'the last launches never came online, and a probe is out'],
  'no-longer-queued': ['gone', 'it started or ended during this run'],
  'supply-unknown': ['failed', 'the queue, the instances or the runners could not be read'],
  'send-failed': ['failed', 'the dispatch could not be sent'],
} as const satisfies Record<string, readonly [ReconcileCategory, string]>;

/** A job that the ledger says is waiting, with the pools that would take it, best first. */
export interface WaitingJob {
  job: JobRecord & { labels: string[] };
  pools: Pool[];
  /** All of these pools are paused. While one is not, the paused ones are left out. */
  paused?: boolean;
}

export interface JobDecision extends WaitingJob {
  reason: keyof typeof RECONCILE_REASONS;
  dispatch?: { pool: Pool; attempt: number };
  /** A hold that this run has noticed, and that is to be remembered. */
  newHold?: JobRecord['held'];
  /** The ended job of its run whose turn this dispatch uses. */
  afterJobId?: number;
  error?: string;
}
