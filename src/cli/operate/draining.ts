// What `drain` and `empty` share. They only tag instances. Scale-down removes them, with the same evidence as it needs for
// any other removal.
import { BOOT_TEST } from '../../demand/class.js';
import { isInFleet, PRESENT_STATES, type Instance } from '../../fleet/instance.js';
import { drainTag, TAG } from '../../fleet/tags.js';
import { callInBatches } from '../../runtime/batches.js';
import { SECOND_MS } from '../../runtime/clock.js';
import { mapConcurrently } from '../../runtime/collections.js';
import { toIsoTime } from '../../runtime/iso-time.js';
import { previewSweep, type SweptPool } from '../fleet/preview.js';
import { stepDeadline, type Sources } from '../fleet/sources.js';
import { formatDuration } from '../format.js';
import { styled, type Terminal } from '../terminal.js';

/** A wait asks only EC2, so that a long one costs none of GitHub's quota. */
export const POLL_MS = 10 * SECOND_MS;

export const listPresent = (sources: Sources, pools: SweptPool[]): Promise<Instance[]> =>
  sources.listInstances(pools, PRESENT_STATES);

export async function setDrained(
  { aws: { instances, clock } }: Sources,
  chosen: Instance[],
  isDrained: boolean,
): Promise<void> {
  const write = (ids: string[]) =>
    isDrained
      ? instances.tag(ids, drainTag(clock.now()), stepDeadline())
      : instances.untag(ids, [TAG.drain], stepDeadline());
  // A boot test's instance is of no use to any job, so it stays drained.
  const ids = chosen
    .filter(({ drainedAt, labelSet }) => (drainedAt !== undefined) !== isDrained && labelSet !== BOOT_TEST)
    .map(({ id }) => id);
  const failures = await callInBatches(ids, write);
  // An instance that EC2 no longer knows has nothing left to drain.
  const failure = [...failures.values()].find(({ kind }) => kind !== 'not-found');
  if (failure) throw failure;
}

/** Why scale-down will not remove the instance however long one waits, if it will not. */
export function lastingHold(instance: Instance): string | undefined {
  if (instance.bypassRemoval) return `it stays until its ${TAG.bypassRemoval} tag is removed`;
  if (!instance.owner) return `it stays, because it has no usable ${TAG.owner} and ${TAG.ownerType} tags`;
  return isInFleet(instance) ? undefined : 'it stays while it is stopped';
}

/** By instance id, what the next sweep would say of the instances that are left. */
export async function decisionsAbout(
  sources: Sources,
  pools: SweptPool[],
  left: Instance[],
): Promise<Map<string, string>> {
  const previews = await mapConcurrently(
    pools.filter((pool) =>
      left.some((instance) => instance.environment === pool.environment && !lastingHold(instance)),
    ),
    (pool) => sources.read(`the runners of ${pool.key}`, () => previewSweep(sources, pool, 'none')),
  );
  const views = previews.flatMap((preview) => preview?.instances ?? []);
  return new Map(
    views.map(({ instanceId, verdict, meaning, reason }) => [
      instanceId,
      verdict === 'terminate' ? 'the next sweep removes it, unless it finds a job' : `${meaning} [${reason}]`,
    ]),
  );
}

/** An instance as `--json` prints it. */
export const viewOfDrained = (instance: Instance, pools: SweptPool[], heldBy: string | undefined) => ({
  instanceId: instance.id,
  pool: pools.find(({ environment }) => environment === instance.environment)!.key,
  launchedAt: toIsoTime(instance.launchedAt),
  heldBy: heldBy ?? null,
});

export function printDrained(views: ReturnType<typeof viewOfDrained>[], now: number, terminal: Terminal): void {
  const rows = views.map(({ instanceId, pool, launchedAt, heldBy }) => [
    instanceId,
    pool,
    `launched ${formatDuration(now - Date.parse(launchedAt))} ago`,
    styled('yellow', heldBy ?? ''),
  ]);
  terminal.printTable(rows, { indent: '  ' });
}
