import { isLive, isUnclaimedStandby, type Instance } from '../fleet/instance.js';
import { needsRunner } from '../fleet/job.js';
import { ownerFor, ownerKey } from '../fleet/owner.js';
import type { Pool } from '../fleet/pools.js';
import { inEnvironment } from '../fleet/tags.js';
import { withFacts, withLaunch, type JobRecord } from '../ledger/job-record.js';
import type { LedgerServices } from '../ledger/ledger.js';
import { listRunners, type OwnersRunners } from '../observe/runners.js';
import { groupBy, mapConcurrently } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed, type Failure } from '../runtime/failure.js';
import type { ReconcileSettings } from '../settings/handlers.js';
import type { WaitingJob } from './decision.js';
import { HELD_AFTER_MS } from './holds.js';
import { runKey, type Snapshot } from './plan.js';
import type { Router } from './routes.js';
import { BOOT_HISTORY_MS, type PoolSnapshot } from './supply.js';

/** What AWS says of a pool. Its instances include the ended ones that EC2 still shows. */
export type PoolListing = { queueDepth: number; instances: Instance[] } | Failure;

export async function listPools(
  { queues, instances }: LedgerServices<'queues' | 'instances'>,
  pools: Pool[],
  deadline: Deadline,
): Promise<Map<Pool, PoolListing>> {
  // In the order in which a dispatch becomes an instance, so that one in transit is counted twice and not missed.
  const list = async ({ queueUrl, environment }: Pool) => ({
    queueDepth: await queues.depth(queueUrl, deadline),
    instances: await instances.describe({ tags: inEnvironment(environment) }, deadline),
  });
  return new Map(await mapConcurrently(pools, async (pool) => [pool, await attempt(list(pool))] as const));
}

export const instancesIn = (listings: Map<Pool, PoolListing>): Instance[] =>
  [...listings.values()].flatMap((listing) => (failed(listing) ? [] : listing.instances));

/** The ledger's waiting jobs, as they are stored. */
export async function readWaitingJobs(
  { ledger }: LedgerServices<never>,
  deadline: Deadline,
): Promise<Map<number, JobRecord>> {
  const records = new Map<number, JobRecord>();
  for await (const record of ledger.listWaitingJobs(deadline)) records.set(record.id, record);
  return records;
}

/** Adds the launches and starts that the instances' tags show. Without a table, this is how the ledger learns of them. */
export function withTagEvidence(
  records: Map<number, JobRecord>,
  instances: Instance[],
  now: number,
): Map<number, JobRecord> {
  const merged = new Map(records);
  for (const { id: instanceId, launchedAt: at, launchedFor, dispatch, startedJobs } of instances) {
    const intended = launchedFor && merged.get(launchedFor.id);
    if (intended && dispatch)
      merged.set(intended.id, withLaunch(intended, { at, instanceId, dispatch, fromTags: true }));
    for (const job of startedJobs) {
      const record = merged.get(job.id);
      if (record)
        merged.set(
          job.id,
          withFacts(record, { ...job, status: 'in_progress', runnerName: record.runnerName ?? instanceId }, now),
        );
    }
  }
  return merged;
}

export async function observe(
  services: LedgerServices<'runners'>,
  settings: ReconcileSettings,
  { records, listings, router }: { records: JobRecord[]; listings: Map<Pool, PoolListing>; router: Router },
  deadline: Deadline,
): Promise<Snapshot> {
  const { ledger, clock } = services;
  const routed = records.flatMap((record): WaitingJob[] => {
    // The incumbent's older messages have no labels, and then only the queue that they came from tells the pool.
    const job = { ...record, labels: record.labels ?? [] };
    const pools = record.labels
      ? router(job).pools
      : [...listings.keys()].filter((pool) => pool.environment === record.environment);
    return pools.length > 0 ? [{ job, pools }] : [];
  });
  const waiting = await withPauses(services, routed, deadline);

  // Listing runners costs quota, and nearly every job starts before there is anything to decide about it.
  const recentMs = Math.min(settings.minQueuedMs, HELD_AFTER_MS);
  const aged = waiting.filter(
    ({ job, paused }) => !paused && needsRunner(job) && clock.now() - job.createdAt >= recentMs,
  );
  const runnersByOwner = new Map<string, Promise<OwnersRunners>>();
  const pools = new Map(
    await mapConcurrently([...new Set(aged.flatMap((one) => one.pools))], async (pool) => {
      const listing = listings.get(pool)!;
      const ofPool = waiting.filter((one) => one.pools.includes(pool));
      return [
        pool,
        failed(listing) ? listing : await observePool(services, pool, listing, ofPool, runnersByOwner, deadline),
      ] as const;
    }),
  );

  const observed = [...pools.values()].flatMap((pool) => (failed(pool) ? [] : pool.fleet));
  const fleet = observed.map(({ instance }) => instance);
  const lastJobsOfIdle = observed.flatMap(({ instance, reading }) =>
    reading.state === 'idle' ? (instance.startedJobs[0]?.id ?? []) : [],
  );
  const instanceIds = [
    ...fleet
      .filter((one) => one.startedJobs.length === 0 && clock.now() - one.launchedAt < BOOT_HISTORY_MS)
      .map(({ id }) => id),
    ...aged.flatMap(({ job }) =>
      [...job.launches, ...(job.held ? [job.held] : [])].map(({ instanceId }) => instanceId),
    ),
  ];
  const [instanceRecords, heldRuns, lastJobs] = await Promise.all([
    ledger.readMany('instance', instanceIds, deadline),
    ledger.readMany('held-run', aged.map(runKey), deadline),
    ledger.readJobs(lastJobsOfIdle, deadline),
  ]);
  const runningJobIds = new Set(lastJobsOfIdle.filter((id) => lastJobs.get(id)?.status === 'in_progress'));
  return { waiting, pools, instanceRecords, heldRuns, runningJobIds };
}

/** Takes the paused pools out of each job's pools, or marks the job as paused if that would leave none. */
async function withPauses(
  { ledger }: LedgerServices<never>,
  waiting: WaitingJob[],
  deadline: Deadline,
): Promise<WaitingJob[]> {
  const environments = waiting.flatMap(({ pools }) => pools.map(({ environment }) => environment));
  const records = await ledger.readMany('pool', environments, deadline);
  return waiting.map(({ job, pools }) => {
    const open = pools.filter(({ environment }) => !records.get(environment)?.pause);
    return open.length > 0 ? { job, pools: open } : { job, pools, paused: true };
  });
}

/** `runnersByOwner` lets pools that share an owner share its listing. */
async function observePool(
  { runners }: LedgerServices<'runners'>,
  pool: Pool,
  { queueDepth, instances }: Exclude<PoolListing, Failure>,
  waiting: WaitingJob[],
  runnersByOwner: Map<string, Promise<OwnersRunners>>,
  deadline: Deadline,
): Promise<PoolSnapshot> {
  const byOwner = groupBy(
    // A standby is no runner on its way, holds no slot, and says nothing of whether boots work.
    instances.filter((instance) => instance.owner && !isUnclaimedStandby(instance)),
    ({ owner }) => ownerKey(owner!),
  );
  const liveByOwner = new Map([...byOwner].map(([key, ofOwner]) => [key, ofOwner.filter(isLive).length]));
  const snapshot: PoolSnapshot = { fleet: [], queueDepth, liveByOwner, unreadOwners: new Map() };
  const owners = groupBy(
    waiting.map(({ job }) => ownerFor(job.repository, pool.organizationRunners)),
    ownerKey,
  );
  await mapConcurrently([...owners], async ([key, [owner]]) => {
    const ofOwner = byOwner.get(key);
    if (!ofOwner) return;
    if (!runnersByOwner.has(key)) runnersByOwner.set(key, listRunners(runners, owner, deadline));
    const listed = await runnersByOwner.get(key)!;
    if (listed.failure) snapshot.unreadOwners.set(key, listed.failure);
    else snapshot.fleet.push(...ofOwner.map((instance) => ({ instance, reading: listed.readingFor(instance) })));
  });
  return snapshot;
}
