import type { Pool } from '../fleet/pools.js';
import type { JobRecord } from '../ledger/job-record.js';

/** In the census, `held` counts every job that is left for later, and not only those that GitHub holds back. */
export const RECONCILE_CATEGORIES = ['dispatched', 'would-dispatch', 'covered', 'held', 'gone', 'failed'] as const;
export type ReconcileCategory = (typeof RECONCILE_CATEGORIES)[number];

/** Reason code to census category and meaning. The codes are promised for good. */
export const RECONCILE_REASONS = {
  stranded: ['dispatched', 'queued for some minutes, with no runner on its way'],
  'turn-came': ['dispatched', 'a trial for a job that GitHub was holding back, because a job of its run has ended'],
  'hold-probe': ['dispatched', 'a trial for a job that GitHub was holding back, because the pause is over'],
  'runner-coming': ['covered', 'a runner that can take it is idle or booting'],
  'dispatch-waiting': ['covered', 'its dispatch is on the queue'],
  'too-recent': ['held', 'not queued for RECONCILE_MIN_QUEUED_SECONDS yet'],
  pausing: ['held', 'the pause after its last dispatch, which scale-up refused, is not over'],
  'held-by-github': ['held', 'it stayed queued beside an idle runner that could take it'],
  'not-ready': ['held', 'it waits for an approval or for its concurrency group'],
  'pool-paused': ['held', 'an operator has paused every pool that would take it'],
  'launch-limit': ['held', 'it has had all its launches'],
  'no-longer-queued': ['gone', 'it started or ended during this run'],
  'supply-unknown': ['failed', 'the queue, the instances or the runners could not be read'],
  'send-failed': ['failed', 'the dispatch could not be sent'],
} as const satisfies Record<string, readonly [ReconcileCategory, string]>;

/** All that deciding needs to know of a pool. `explain` may have no more, if it cannot read the routing table. */
export type PoolFacts = Pick<Pool, 'environment' | 'scope' | 'maximumCount' | 'bootTimeMs'> & { queueUrl?: string };

export interface JobDecision<Its extends PoolFacts = Pool> {
  job: JobRecord;
  pool: Its;
  reason: keyof typeof RECONCILE_REASONS;
  /** The instance that is counted for it. */
  instanceId?: string;
  /** The latest time at which an idle runner passed it over, if one that can still be seen has. */
  hold?: JobRecord['held'];
  /** The number of the dispatch that is sent for it, from 1. */
  attempt?: number;
  error?: string;
}

export const isDispatch = ({ reason }: Pick<JobDecision, 'reason'>): boolean =>
  RECONCILE_REASONS[reason][0] === 'dispatched';
