// The one answer to whether a job has a runner coming. Scale-up, the reconciler, the warm pool and the CLI all ask here.
import { needsRunner } from '../fleet/job.js';
import {
  dispatchStateOf,
  isHeld,
  MAX_UNUSED_LAUNCHES,
  queuedAt,
  runKey,
  type JobRecord,
} from '../ledger/job-record.js';
import { groupBy } from '../runtime/collections.js';
import { classOfJob, planTrials, type Trial } from './holds.js';
import { shortfall, type Shortfall, type Supply } from './shortfall.js';
import { supplyOf } from './supply.js';
import type { PoolView } from './view.js';

export type Standing =
  | { is: 'covered'; by: Supply }
  /** `trial` is set for a job that GitHub was holding back, and that its run's breaker now lets through. */
  | { is: 'uncovered'; trial?: Trial }
  /** GitHub will not hand it out yet. `isSpent` means that it has had all the launches that such a job gets. */
  | { is: 'held'; isSpent: boolean };

export interface Demand extends Pick<Shortfall, 'warm' | 'emptyPlaces'> {
  /** By id, for each job that waits for a runner. */
  standings: Map<number, Standing>;
  /** The jobs that have no runner coming, oldest first. */
  uncovered: JobRecord[];
  supply: Supply[];
}

export interface DemandOptions {
  /** The jobs whose dispatches are being decided. They count even while they wait for an approval. */
  inHand?: ReadonlySet<number>;
  warmPool?: { classKey: string; size: number };
  maxUnusedLaunches?: number;
}

export function countDemand(view: PoolView, now: number, options: DemandOptions = {}): Demand {
  const { inHand = new Set(), warmPool, maxUnusedLaunches = MAX_UNUSED_LAUNCHES } = options;
  const supply = supplyOf(view, inHand, now);
  const waiting = [...view.jobs.values()].filter((job) =>
    inHand.has(job.id) || !view.knowsEveryJob ? needsRunner(job) : job.status === 'queued',
  );

  const standings = new Map<number, Standing>();
  const trials = new Map<JobRecord, Trial>();
  const isSpent = ({ unusedLaunches = 0 }: JobRecord) => unusedLaunches >= maxUnusedLaunches;
  const held = waiting.filter((job) => isHeld(job) && view.heldRuns.has(runKey(job)));
  // A trial stays with the job that has one on its way, and otherwise goes to one whose dispatch can launch it.
  const launchedFor = new Set(held.length > 0 ? supply.map((runner) => runner.launchedFor) : []);
  const rank = ({ id }: JobRecord) => (launchedFor.has(String(id)) ? 0 : inHand.has(id) ? 1 : 2);
  held.sort((a, b) => rank(a) - rank(b) || a.id - b.id);
  for (const [key, ofRun] of groupBy(held, runKey)) {
    const allowed = planTrials(ofRun, view.heldRuns.get(key)!, view, { isSpent, now });
    for (const job of ofRun) {
      if (allowed.has(job)) trials.set(job, allowed.get(job)!);
      else standings.set(job.id, { is: 'held', isSpent: isSpent(job) });
    }
  }

  const wanting = waiting.filter(({ id }) => !standings.has(id));
  const wants = wanting.map((job) => ({
    key: String(job.id),
    classKey: classOfJob(job, view),
    queuedAt: queuedAt(job),
    hasDispatch: inHand.has(job.id) || dispatchStateOf(job, now) === 'on-queue',
  }));
  const { covered, uncovered, warm, emptyPlaces } = shortfall(wants, supply, warmPool);
  for (const job of wanting) {
    const by = covered.get(String(job.id));
    standings.set(job.id, by ? { is: 'covered', by } : { is: 'uncovered', trial: trials.get(job) });
  }
  return { standings, uncovered: uncovered.map(({ key }) => view.jobs.get(Number(key))!), supply, warm, emptyPlaces };
}
