// What a sweep adds to the instances' records: when they came online, and how and why they ended.
import { phaseOf } from '../fleet/phase.js';
import type { ObservedInstance } from '../fleet/reading.js';
import { endSeenInEc2, withInstance } from '../ledger/instance-record.js';
import type { LedgerServices } from '../ledger/ledger.js';
import type { InstanceEnd, InstanceRecord } from '../ledger/records.js';
import { mapConcurrently } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import type { ScaleDownSettings } from '../settings/handlers.js';
import { isRemoval, type InstanceDecision } from './decision.js';

const WRITES_AT_ONCE = 50;

export interface SweepHistory {
  decisions: InstanceDecision[];
  ended: ObservedInstance[];
}

/** Returns how many failed boots it has recorded. Each is counted once, by the sweep that first records its end. */
export async function recordHistory(
  { ledger, clock }: LedgerServices<never>,
  { bootTimeMs }: ScaleDownSettings,
  { decisions, ended }: SweepHistory,
  deadline: Deadline,
): Promise<number> {
  const now = clock.now();
  const failedBoots = new Set<string>();

  const update = ({ instance }: ObservedInstance, change: (record: InstanceRecord) => InstanceRecord) =>
    ledger.update('instance', instance.id, (record) => change(withInstance(record, instance)), deadline);
  const recordEnd = (observed: ObservedInstance, end: InstanceEnd) =>
    update(observed, (record) => {
      // Only the sweep that removed an instance knows why, so its account replaces that of one that merely saw the end.
      if (record.end && end.by !== 'scale-down') return record;
      const neverOnline = record.onlineAt === undefined && phaseOf(observed, bootTimeMs, now) === 'never-online';
      if (neverOnline && !record.end) failedBoots.add(record.id);
      return { ...record, end: { ...end, neverOnline } };
    });

  // A job's event records that its runner is online, so only those that have had none are looked at.
  const newlyIdle = decisions.filter(
    ({ instance, reading }) =>
      reading.state === 'idle' && instance.startedJobs.length === 0 && instance.idleMark === undefined,
  );
  const seenEnded = ended.filter(({ instance, reading }) => instance.owner && !reading.failure);
  const ids = [...newlyIdle, ...seenEnded].map(({ instance }) => instance.id);
  const records = await ledger.readMany('instance', ids, deadline);

  await mapConcurrently(
    decisions.filter(isRemoval),
    (decision) => {
      const { reason, reading, since, jobCheck } = decision;
      return recordEnd(decision, {
        at: now,
        by: 'scale-down',
        reason,
        evidence: { reading: reading.state, since, jobCheck },
      });
    },
    WRITES_AT_ONCE,
  );
  await mapConcurrently(
    seenEnded.filter(({ instance }) => !records.get(instance.id)?.end),
    (observed) => recordEnd(observed, endSeenInEc2(observed.instance, now)),
    WRITES_AT_ONCE,
  );
  await mapConcurrently(
    newlyIdle.filter((one) => !isRemoval(one) && records.get(one.instance.id)?.onlineAt === undefined),
    (observed) => update(observed, (record) => ({ ...record, onlineAt: record.onlineAt ?? now })),
    WRITES_AT_ONCE,
  );
  return failedBoots.size;
}
