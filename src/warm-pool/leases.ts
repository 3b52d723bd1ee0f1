import type { Instance } from '../fleet/instance.js';
import { isLeased, leaseEnd, needsRenewal } from '../fleet/lease.js';
import type { Services } from '../fleet/ports.js';
import { leaseTag } from '../fleet/tags.js';
import { callInBatches } from '../runtime/batches.js';
import { idsOf } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import type { Failure } from '../runtime/failure.js';

/** Renews the leases of `kept`, and ends those of `released`. Returns the first failure, if there was one. */
export async function writeLeases(
  { instances, clock }: Services<'instances'>,
  { kept, released }: { kept: Instance[]; released: Instance[] },
  deadline: Deadline,
): Promise<Failure | undefined> {
  const now = clock.now();
  const write = (some: Instance[], until: number) =>
    callInBatches(idsOf(some), (batch) => instances.tag(batch, leaseTag(until), deadline));
  const results = await Promise.all([
    write(
      kept.filter(({ keptUntil }) => needsRenewal(keptUntil, now)),
      leaseEnd(now),
    ),
    // The lease is overwritten, because the stock role may not delete a tag.
    write(
      released.filter((instance) => isLeased(instance, now)),
      now,
    ),
  ]);
  return results.flatMap((failures) => [...failures.values()]).find(({ kind }) => kind !== 'not-found');
}
