// Finds the pools that a deployment once had, and their instances. A name cannot tell whose an instance is: `ci-gpu-x64`
// may be a pool of `ci`, of `ci-gpu` or of the incumbent, and may pass from one to another. The routing table can, because
// SSM keeps its earlier versions, and so knows when each environment was this deployment's.
import * as v from 'valibot';
import type { Instance } from '../fleet/instance.js';
import type { InstancePort, ParameterPort } from '../fleet/ports.js';
import type { LedgerServices } from '../ledger/ledger.js';
import { MINUTE_MS } from '../runtime/clock.js';
import type { Deadline } from '../runtime/deadline.js';

/** An invocation that began before its function was deleted can still launch for this long. */
const LAST_LAUNCH_MS = 2 * MINUTE_MS;

export interface RemovedPool {
  key: string;
  environment: string;
  removedAt: number;
  /** When the routing table listed it. A pool can be added and removed more than once. */
  listed: { from: number; to: number }[];
}

/** Only these two fields are read, so that the table of any release will do. */
const routingTable = v.pipe(
  v.string(),
  v.parseJson(),
  v.array(v.object({ key: v.string(), environment: v.string() })),
  v.nonEmpty(),
);

export async function readRemovedPools(
  parameters: ParameterPort,
  tableParameter: string,
  deadline: Deadline,
): Promise<RemovedPool[]> {
  const versions = (await parameters.history(tableParameter, deadline)).flatMap(({ value, modifiedAt }) => {
    // A damaged version is passed over, or it would read as the removal of every pool.
    const parsed = v.safeParse(routingTable, value);
    return parsed.success ? { pools: parsed.output, from: modifiedAt } : [];
  });
  const pools = new Map<string, RemovedPool>();
  for (const [index, version] of versions.entries()) {
    const to = versions[index + 1]?.from ?? Infinity;
    for (const { key, environment } of version.pools) {
      const listed = [...(pools.get(environment)?.listed ?? []), { from: version.from, to }];
      pools.set(environment, { key, environment, removedAt: to, listed });
    }
  }
  return [...pools.values()].filter(({ removedAt }) => removedAt !== Infinity);
}

export const wasListedAt = ({ listed }: RemovedPool, at: number): boolean =>
  // EC2 gives the time of a launch in whole seconds.
  listed.some(({ from, to }) => at >= Math.floor(from / 1000) * 1000 && at < to);

/**
 * EC2 as a removed pool sees it. It shows only the instances that the pool launched, and shows each as drained, since
 * nothing wants it kept any more.
 */
export function instancesOfRemovedPool(
  { instances, ledger }: Pick<LedgerServices<'instances'>, 'instances' | 'ledger'>,
  pool: RemovedPool,
): InstancePort {
  return {
    ...instances,
    async describe(query, deadline) {
      const tagged = (await instances.describe(query, deadline)).filter((one) => one.environment === pool.environment);
      // The ledger vouches for the rest: one that was launched during an apply, or that has been stopped and started since.
      const doubtful = tagged.filter(({ launchedAt }) => !wasListedAt(pool, launchedAt)).map(({ id }) => id);
      const records = await ledger.readMany('instance', doubtful, deadline);
      const isOwn = ({ id, launchedAt }: Instance) =>
        wasListedAt(pool, launchedAt) || (records.get(id)?.launchedAt ?? Infinity) < pool.removedAt + LAST_LAUNCH_MS;
      return tagged.filter(isOwn).map((one) => ({ ...one, drainedAt: one.drainedAt ?? pool.removedAt }));
    },
  };
}
