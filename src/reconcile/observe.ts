// What the reconciler reads about the jobs that wait: their pools, and those pools' queues, instances and runners.
import { allowanceOf } from '../demand/breaker.js';
import { classKey, labelSetOf } from '../demand/class.js';
import { PASSED_OVER_AFTER_MS } from '../demand/supply.js';
import type { PoolView } from '../demand/view.js';
import type { Instance } from '../fleet/instance.js';
import { ownerFor, ownerKey, type Owner } from '../fleet/owner.js';
import type { Pool } from '../fleet/pools.js';
import { inEnvironment } from '../fleet/tags.js';
import { breakerId } from '../launch/breakers.js';
import { runKey, type JobRecord } from '../ledger/job-record.js';
import type { LedgerServices } from '../ledger/ledger.js';
import { viewOf, type ObservedPool } from '../observe/pool.js';
import { listRunners, type OwnersRunners } from '../observe/runners.js';
import { countSlots, holdsSlot, readPoolRecords } from '../observe/slots.js';
import { addLastJobs } from '../observe/sources.js';
import { groupBy, mapConcurrently } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed, type Failure } from '../runtime/failure.js';
import type { ReconcileSettings } from '../settings/handlers.js';
import type { PoolFacts } from './decision.js';
import type { Router } from './routes.js';

export interface PoolSnapshot extends ObservedPool {
  /** The messages on its queue, the parked ones too. */
  queueDepth: number;
  /** The most instances that any one owner has, which the pool's maximum cannot be below. */
  largestFleet: number;
  /** By owner key: why that owner's runners could not be read. */
  unreadOwners: Map<string, Failure>;
}

/** One pool with the jobs that wait for it. */
export interface PoolJobs<Its extends PoolFacts = Pool> {
  pool: Its;
  jobs: JobRecord[];
  /** It is not read if the pool is paused, or all its jobs are too recent for anything to be done about them. */
  snapshot: PoolSnapshot | Failure | 'paused' | 'too-recent';
}

type Services = LedgerServices<'queues' | 'instances' | 'runners'>;

/** The pools' instances, with the ended ones that EC2 still shows. A pool that cannot be listed is left out. */
export async function listInstances({ instances }: Services, pools: Pool[], deadline: Deadline): Promise<Instance[]> {
  const listed = await mapConcurrently(pools, ({ environment }) =>
    attempt(instances.describe({ tags: inEnvironment(environment) }, deadline)),
  );
  return listed.flatMap((listing) => (failed(listing) ? [] : listing));
}

/** Read the jobs before calling this, so that a launch made in between is seen as supply. */
export async function observe(
  services: Services,
  settings: ReconcileSettings,
  { jobs, pools, router }: { jobs: JobRecord[]; pools: Pool[]; router: Router },
  deadline: Deadline,
): Promise<PoolJobs[]> {
  const routed = jobs.flatMap((job) => {
    // The incumbent's older messages have no labels, and then only the queue that they came from tells the pool.
    const { labels, environment } = job;
    const its = labels ? router({ ...job, labels }).pools : pools.filter((pool) => pool.environment === environment);
    return its.length > 0 ? { job, pools: its } : [];
  });
  const environments = routed.flatMap((one) => one.pools.map(({ environment }) => environment));
  const records = await services.ledger.readMany('pool', environments, deadline);
  const isPaused = ({ environment }: Pool) => records.get(environment)?.pause !== undefined;
  const isFailing = await readFailing(services, settings, routed, deadline);

  const byPool = groupBy(routed, ({ job, pools: its }) => {
    const open = its.filter((pool) => !isPaused(pool));
    const sound = open.filter((pool) => !isFailing(job, pool));
    const usable = [sound, open, its].find(({ length }) => length > 0)!;
    const sentTo = job.environment ?? job.launches.at(-1)?.environment;
    return usable.find(({ environment }) => environment === sentTo) ?? usable[0]!;
  });

  const runnersOf = runnerListings(services, deadline);
  return mapConcurrently([...byPool], async ([pool, ofPool]): Promise<PoolJobs> => {
    const waiting = ofPool.map(({ job }) => job);
    if (isPaused(pool)) return { pool, jobs: waiting, snapshot: 'paused' };
    // Listing runners costs quota, and nearly every job starts before there is anything to decide about it.
    const agedBy = services.clock.now() - Math.min(settings.minQueuedMs, PASSED_OVER_AFTER_MS);
    const aged = waiting.filter(({ status, createdAt }) => status === 'queued' && createdAt <= agedBy);
    if (aged.length === 0) return { pool, jobs: waiting, snapshot: 'too-recent' };
    const snapshot = await attempt(observePool(services, settings, pool, { waiting, aged }, runnersOf, deadline));
    return { pool, jobs: waiting, snapshot };
  });
}

/** Lists each owner's runners once, because pools that share an owner share its listing. */
export function runnerListings({ runners }: Services, deadline: Deadline): (owner: Owner) => Promise<OwnersRunners> {
  const listings = new Map<string, Promise<OwnersRunners>>();
  return (owner) => {
    if (!listings.has(ownerKey(owner))) listings.set(ownerKey(owner), listRunners(runners, owner, deadline));
    return listings.get(ownerKey(owner))!;
  };
}

/**
 * Returns a test of whether a pool's breaker has tripped for a job, so that the job can go to another pool. Under the
 * strategy `first` it never does, because a later pool may be a costly one that only happens to have the job's labels.
 */
async function readFailing(
  { ledger, clock }: Services,
  { selectionStrategy }: ReconcileSettings,
  routed: { job: JobRecord; pools: Pool[] }[],
  deadline: Deadline,
): Promise<(job: JobRecord, pool: Pool) => boolean> {
  const idOf = ({ repository, labels }: JobRecord, { environment, scope }: Pool) =>
    breakerId(environment, classKey(ownerFor(repository, scope), labelSetOf(labels)));
  const withChoice = selectionStrategy === 'first' ? [] : routed.filter(({ pools }) => pools.length > 1);
  const ids = withChoice.flatMap(({ job, pools }) => pools.map((pool) => idOf(job, pool)));
  const records = await ledger.readMany('breaker', ids, deadline);
  return (job, pool) =>
    records.size > 0 && allowanceOf(records.get(idOf(job, pool)), { launches: 0, boots: 0 }, clock.now()) !== undefined;
}

/**
 * `aged` are the waiting jobs that there may be something to decide about. Only their owners' runners are listed.
 * `listed` are the pool's instances, if the caller has had to list them already.
 */
export async function observePool(
  services: Services,
  settings: Pick<ReconcileSettings, 'bootTimeMs'>,
  pool: PoolFacts,
  { waiting, aged, listed }: { waiting: JobRecord[]; aged: JobRecord[]; listed?: Instance[] },
  runnersOf: (owner: Owner) => Promise<OwnersRunners>,
  deadline: Deadline,
): Promise<PoolSnapshot> {
  const { queues, instances: ec2, clock } = services;
  const { environment, scope, bootTimeMs = settings.bootTimeMs } = pool;
  const ownerOf = ({ repository }: JobRecord) => ownerFor(repository, scope);
  const owners = groupBy(aged.map(ownerOf), ownerKey);

  // The queue, the claims and the instances are read in the order in which a dispatch passes through them, so that one
  // in transit is counted twice and not missed. A queue whose URL is not known may hold any number.
  const queueDepth = pool.queueUrl ? await queues.depth(pool.queueUrl, deadline) : Infinity;
  const records = await readPoolRecords(services, environment, [...owners.keys()], deadline);
  const instances = listed ?? (await ec2.describe({ tags: inEnvironment(environment) }, deadline));
  const now = clock.now();
  const counts = countSlots(records.slots, instances, now);
  const source = { jobs: waiting, completeAt: now };
  const view = viewOf({ environment, scope, bootTimeMs }, { ...records, counts, source, instances }, [], now);

  const unreadOwners = new Map<string, Failure>();
  const byOwner = groupBy(view.fleet.values(), ({ instance: { owner } }) => owner && ownerKey(owner));
  await mapConcurrently([...owners], async ([key, [owner]]) => {
    if (!byOwner.has(key)) return;
    const runners = await runnersOf(owner);
    if (runners.failure) unreadOwners.set(key, runners.failure);
    else for (const observed of byOwner.get(key)!) observed.reading = runners.readingFor(observed.instance);
  });
  await addRecords(services, view, aged, deadline);
  const fleets = groupBy(instances.filter(holdsSlot), ({ owner }) => owner && ownerKey(owner));
  const largestFleet = Math.max(0, ...[...fleets.values()].map(({ length }) => length));
  return { ...records, counts, view, queueDepth, largestFleet, unreadOwners };
}

/** Reads the records that tell an idle runner from a busy one, and an instance that ended unused from one that worked. */
async function addRecords(services: Services, view: PoolView, aged: JobRecord[], deadline: Deadline): Promise<void> {
  const mayBeUnused = [...view.fleet.values()].flatMap(({ instance, reading }) =>
    reading.state !== 'busy' && (instance.startedJobs.length === 0 || instance.idleMark) ? instance.id : [],
  );
  const unlisted = aged
    .flatMap(({ launches }) => launches.slice(-1))
    .filter(({ instanceId }) => !view.fleet.has(instanceId));
  const ids = [...mayBeUnused, ...unlisted.map(({ instanceId }) => instanceId)];
  const { ledger } = services;
  [view.instanceRecords, view.heldRuns] = await Promise.all([
    ledger.readMany('instance', ids, deadline),
    ledger.readMany('held-run', aged.filter(({ held }) => held).map(runKey), deadline),
    addLastJobs(services, view, deadline),
  ]);
}
