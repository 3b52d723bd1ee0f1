import type { Instance } from '../fleet/instance.js';
import { inEnvironment } from '../fleet/tags.js';
import { readingOf, type Reading } from '../fleet/reading.js';
import { ownerFor, ownerKey } from '../fleet/owner.js';
import type { Pool } from '../fleet/pools.js';
import type { Services } from '../fleet/ports.js';
import { listRunners, type OwnersRunners } from '../observe/runners.js';
import { groupBy, mapConcurrently } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, type Failure } from '../runtime/failure.js';
import type { QueuedJob } from './demand.js';

export interface PoolSupply {
  /** Dispatches on the build queue, those that wait for a slot too. */
  dispatches: number;
  /** Terminated ones too, as far as EC2 still shows them. */
  instances: Instance[];
  /** By owner key, for the owners that have queued jobs; then by instance id. */
  registrations: Map<string, OwnersRunners>;
}

export async function readSupply(
  { queues, instances, runners }: Services<'queues' | 'instances' | 'runners'>,
  queued: QueuedJob[],
  deadline: Deadline,
): Promise<Map<Pool, PoolSupply | Failure>> {
  async function readPool(pool: Pool): Promise<PoolSupply> {
    // In the order in which a dispatch becomes a runner, so that one in transit is counted twice and not missed.
    const dispatches = await queues.depth(pool.queueUrl, deadline);
    const fleet = await instances.describe({ tags: inEnvironment(pool.environment) }, deadline);
    const owners = queued
      .filter(({ pools }) => pools.includes(pool))
      .map(({ job }) => ownerFor(job.repository, pool.organizationRunners));
    const present = new Set(fleet.flatMap((instance) => instance.owner ?? []).map(ownerKey));
    const registrations = await mapConcurrently([...groupBy(owners, ownerKey)], async ([key, [owner]]) => {
      return [
        key,
        present.has(key)
          ? await listRunners(runners, owner, deadline)
          : { readingFor: () => readingOf([], 'unlisted') },
      ] as const;
    });
    return { dispatches, instances: fleet, registrations: new Map(registrations) };
  }
  const pools = [...new Set(queued.flatMap((one) => one.pools))];
  return new Map(await mapConcurrently(pools, async (pool) => [pool, await attempt(readPool(pool))] as const));
}

/** Undefined where the instance's owner was not read. */
export function readingIn({ registrations }: PoolSupply, instance: Instance): Reading | undefined {
  const listed = instance.owner && registrations.get(ownerKey(instance.owner));
  return !listed || listed.failure ? undefined : listed.readingFor(instance);
}
