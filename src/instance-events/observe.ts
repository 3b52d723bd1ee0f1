import { endedItself, hasEnded, type Instance } from '../fleet/instance.js';
import { parseOwner } from '../fleet/owner.js';
import { readingOf, type Reading } from '../fleet/reading.js';
import { withInstance } from '../ledger/instance-record.js';
import type { LedgerServices } from '../ledger/ledger.js';
import type { InstanceRecord } from '../ledger/records.js';
import { lookUpByUsualName } from '../observe/runner-lookup.js';
import { listRunners } from '../observe/runners.js';
import { SECOND_MS } from '../runtime/clock.js';
import type { Deadline } from '../runtime/deadline.js';
import type { InstanceEvent } from './event.js';

/** An event can arrive before EC2's API shows the change. */
const LAG_MS = 2 * SECOND_MS;

export interface OwnInstance {
  instance: Instance;
  /** Its record, with what EC2 says added. */
  record: InstanceRecord;
}

/** Events come for every instance in the region, so one that has tags and is not ours costs a single call. */
export async function findOwnInstance(
  { instances, ledger, clock }: LedgerServices<'instances'>,
  environments: string[],
  { kind, instanceId }: InstanceEvent,
  deadline: Deadline,
): Promise<OwnInstance | undefined> {
  const describe = async () => (await instances.describe({ ids: [instanceId] }, deadline))[0];
  const first = await describe();
  // Tags vanish only from an instance that has ended, and then its record says whose it was.
  const mayHaveLostTags = first && kind === 'ended' && Object.keys(first.tags).length === 0;
  if (!first || !(mayHaveLostTags || environments.includes(first.environment ?? ''))) return undefined;
  const stored = await ledger.read('instance', instanceId, deadline);
  if (!environments.includes(first.environment ?? stored?.environment ?? '')) return undefined;

  const lags = kind === 'ended' && !hasEnded(first);
  if (lags) await clock.sleep(Math.min(LAG_MS, deadline.remainingMs / 4));
  const instance = (lags && (await describe())) || first;
  const record = withInstance(withInstance(stored, first), instance);
  return { instance: { ...instance, owner: instance.owner ?? parseOwner(record.owner ?? '') }, record };
}

export async function readRegistrations(
  { runners }: LedgerServices<'runners'>,
  { instance, record }: OwnInstance,
  deadline: Deadline,
): Promise<Reading> {
  // This is how nearly every ephemeral instance ends, and GitHub has removed its runner. Asking would cost a request a job.
  const hasServed = endedItself(instance) && record.jobs.length > 0 && !instance.retireRequest && !record.retirement;
  if (hasServed || !instance.owner) return readingOf([], 'unlisted');
  // Without this tag the runner's name is unknown, and only a listing can find it.
  if (instance.namePrefix === undefined)
    return (await listRunners(runners, instance.owner, deadline)).readingFor(instance);
  return lookUpByUsualName(runners, instance, instance.namePrefix, deadline);
}
