// What a sweep adds to the instances' records: when they came online, and how and why they ended.
import { wasReclaimed } from '../fleet/instance.js';
import type { ObservedInstance } from '../fleet/reading.js';
import { endSeenInEc2, withEnd, withInstance } from '../ledger/instance-record.js';
import type { LedgerServices } from '../ledger/ledger.js';
import { recordReclaim } from '../ledger/reclaims.js';
import type { InstanceEnd, InstanceRecord } from '../ledger/records.js';
import { mapConcurrently } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import type { ScaleDownSettings } from '../settings/handlers.js';
import { isRemoval, type InstanceDecision } from './decision.js';
import { isRequest, needsWithdrawal } from './retirement.js';

const WRITES_AT_ONCE = 50;

export interface SweepHistory {
  decisions: InstanceDecision[];
  ended: ObservedInstance[];
}

/**
 * Returns how many failed boots it has recorded. Each is counted once, by whoever first records its end.
 * EC2 lists an ended instance for an hour. The container keeps `endsRecorded`, so that it need not read those records again.
 */
export async function recordHistory(
  services: LedgerServices<never>,
  { bootTimeMs }: ScaleDownSettings,
  { decisions, ended }: SweepHistory,
  endsRecorded: Set<string>,
  deadline: Deadline,
): Promise<number> {
  const { ledger, clock } = services;
  const now = clock.now();
  const failedBoots = new Set<string>();

  const updateEach = <Observed extends ObservedInstance>(
    all: Observed[],
    change: (record: InstanceRecord, observed: Observed) => InstanceRecord,
  ) =>
    mapConcurrently(
      all,
      (one) =>
        ledger.update(
          'instance',
          one.instance.id,
          (record) => change(withInstance(record, one.instance), one),
          deadline,
        ),
      WRITES_AT_ONCE,
    );
  function finish(record: InstanceRecord, observed: ObservedInstance, end: InstanceEnd): InstanceRecord {
    const finished = withEnd(record, observed, end, bootTimeMs, now);
    if (finished.end!.neverOnline && !record.end) failedBoots.add(record.id);
    return finished;
  }
  const groundsOf = ({ reason, retiringAs, reading, since, jobCheck }: InstanceDecision) => ({
    at: now,
    reason: retiringAs ?? reason,
    evidence: { reading: reading.state, since, jobCheck },
  });

  // A job's event records that its runner is online, so only those that have had none are looked at.
  const newlyIdle = decisions.filter(
    ({ instance, reading }) =>
      reading.state === 'idle' && instance.startedJobs.length === 0 && instance.idleMark === undefined,
  );
  const listed = new Set(ended.map(({ instance }) => instance.id));
  for (const id of endsRecorded) if (!listed.has(id)) endsRecorded.delete(id);
  const seenEnded = ended.filter(
    ({ instance, reading }) => instance.owner && !reading.failure && !endsRecorded.has(instance.id),
  );
  const ids = [...newlyIdle, ...seenEnded].map(({ instance }) => instance.id);
  const records = await ledger.readMany('instance', ids, deadline);
  // What memory holds while the table is out of reach has still to be written to the table.
  for (const [id, { end }] of ledger.outage ? [] : records) if (end) endsRecorded.add(id);

  // Only the sweep that removes an instance, or asks it to go, knows why. So its account replaces that of anyone who
  // merely saw the end, as the instance event handler may have by now.
  await updateEach(decisions.filter(isRemoval), (record, decision) =>
    finish(record, decision, { ...groundsOf(decision), by: 'scale-down' }),
  );
  await updateEach(decisions.filter(isRequest), (record, decision) => {
    const onlineAt = record.onlineAt ?? (decision.reading.state === 'idle' ? now : undefined);
    const grounds = groundsOf(decision);
    if (record.end?.retired) return { ...record, onlineAt, end: { ...grounds, ...record.end } };
    return { ...record, onlineAt, retirement: grounds };
  });
  await updateEach(
    decisions.filter((decision) => !isRemoval(decision) && needsWithdrawal(decision)),
    (record) => ({ ...record, retirement: undefined }),
  );

  const newlyEnded = seenEnded.filter(({ instance }) => !records.get(instance.id)?.end);
  await mapConcurrently(
    newlyEnded.filter(({ instance }) => wasReclaimed(instance)),
    ({ instance }) => recordReclaim(services, withInstance(records.get(instance.id), instance), instance, deadline),
  );
  await updateEach(newlyEnded, (record, observed) =>
    record.end ? record : finish(record, observed, endSeenInEc2(record, observed.instance, now)),
  );
  await updateEach(
    newlyIdle.filter((one) => !isRemoval(one) && records.get(one.instance.id)?.onlineAt === undefined),
    (record) => ({ ...record, onlineAt: record.onlineAt ?? now }),
  );
  return failedBoots.size;
}
