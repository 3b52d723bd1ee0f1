// Takes EC2's interruption warnings and state changes from EventBridge. Apart from tagging a warning, it only does at once
// what a sweep would do later, so an event that is repeated or out of order does no harm.
import { hasEnded, isLive, wasReclaimed } from '../fleet/instance.js';
import { endedBefore, jobKey, type JobRef } from '../fleet/job.js';
import { isWarned } from '../fleet/phase.js';
import type { ObservedInstance } from '../fleet/reading.js';
import { spotWarningTag } from '../fleet/tags.js';
import { endSeenInEc2, withEnd, withInstance } from '../ledger/instance-record.js';
import type { LedgerServices } from '../ledger/ledger.js';
import { recordReclaim } from '../ledger/reclaims.js';
import type { InstanceEnd, InstanceRecord } from '../ledger/records.js';
import { describeLeftover, findLeftovers, removeLeftovers } from '../observe/leftovers.js';
import type { Report } from '../report/decision.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed, tolerate } from '../runtime/failure.js';
import { INSTANCE_EVENT_TIME } from '../runtime/time-budgets.js';
import { SCALE_DOWN_REPORT } from '../scale-down/report.js';
import type { InstanceEventSettings } from '../settings/handlers.js';
import type { InstanceEventDecision, InstanceEventReason } from './decision.js';
import { parseInstanceEvent, type Ec2Event } from './event.js';
import { findOwnInstance, readRegistrations, type OwnInstance } from './observe.js';
import { createReplace } from './replace.js';
import { takeOut } from './take-out.js';

type Outcome = Report<InstanceEventDecision, { reason: string }>;

const outcomeOf = (decision: InstanceEventDecision): Outcome => ({
  decisions: [decision],
  result: { reason: decision.reason },
});

function reasonFor({ instance }: ObservedInstance, end: InstanceEnd): InstanceEventReason {
  if (wasReclaimed(instance)) return 'reclaimed';
  if (end.retired) return 'retired';
  return end.neverOnline ? 'failed-boot' : 'ended';
}

export function createInstanceEvents(
  services: LedgerServices<'instances' | 'runners' | 'jobs' | 'app' | 'parameters' | 'queues'>,
  settings: InstanceEventSettings,
): (event: Ec2Event, deadline: Deadline) => Promise<Outcome> {
  const { ledger, clock } = services;
  const environments = settings.environments ?? [settings.environment];
  const replace = createReplace(services, settings);

  /** Its newest job, unless the ledger knows that it was over by then. */
  async function jobOn({ jobs: [job] }: InstanceRecord, at: number, deadline: Deadline): Promise<JobRef | undefined> {
    const known = job && (await ledger.readJobs([job.id], deadline)).get(job.id);
    const wasOver = known?.status === 'completed' && (known.conclusion === 'success' || endedBefore(known, at));
    return wasOver ? undefined : job;
  }

  async function isKnownToWork({ jobs: [job] }: InstanceRecord, deadline: Deadline): Promise<boolean> {
    return job !== undefined && (await ledger.readJobs([job.id], deadline)).get(job.id)?.status === 'in_progress';
  }

  async function onWarning(own: OwnInstance, warnedAt: number, deadline: Deadline): Promise<Outcome> {
    const { record } = own;
    const instance = { ...own.instance, spotWarnedAt: warnedAt };
    const isDoomed = isLive(instance) && isWarned(instance);
    const noteBy = INSTANCE_EVENT_TIME.noteWarning(deadline);
    // The tag tells every other handler that the instance is no longer supply, and lets a sweep finish what fails here.
    const tag = () =>
      services.instances.tag([record.id], spotWarningTag(warnedAt), noteBy).catch(tolerate('not-found'));
    const [job, isWorking, tagged] = await Promise.all([
      jobOn(record, warnedAt, noteBy),
      isKnownToWork(record, noteBy),
      isDoomed && !settings.dryRun && attempt(tag()),
      !settings.dryRun && recordReclaim(services, record, { warnedAt }, noteBy),
    ]);
    const [swept, replaced = []] =
      isDoomed && !isWorking
        ? await Promise.all([takeOut(services, settings, instance, deadline), replace(record, deadline)])
        : [];
    const removals = swept?.decisions.map((decision) => SCALE_DOWN_REPORT.describe(decision, !settings.dryRun)) ?? [];
    return {
      ...outcomeOf({ reason: 'interruption-warning', instanceId: record.id, job: job && jobKey(job) }),
      sideDecisions: [...removals, ...replaced],
      failure: failed(tagged) ? `could not tag ${record.id}: ${tagged.message}` : swept?.failure,
    };
  }

  /** Says whether this is the first event to tell of the reclaim. */
  async function noteReclaim(record: InstanceRecord, endedAt: number, deadline: Deadline): Promise<boolean> {
    await recordReclaim(services, record, { endedAt }, deadline);
    let isFirst = false;
    await ledger.update(
      'reclaim',
      record.id,
      (reclaim) => {
        isFirst = reclaim?.counted !== true;
        return reclaim && { ...reclaim, counted: true };
      },
      deadline,
    );
    return isFirst;
  }

  /** Says whether it has recorded the end, which nobody else had. */
  async function noteEnd(observed: ObservedInstance, finished: InstanceRecord, deadline: Deadline): Promise<boolean> {
    const { instance, reading } = observed;
    // Whoever terminates an instance of ours deregisters it first, and is about to record why. EC2 may also not have given
    // its reason yet. If nobody else records such an end, a sweep does.
    const isOursToTell =
      finished.end!.by === 'someone-else'
        ? reading.runners.length > 0
        : instance.stateReason || instance.state === 'terminated';
    if (!isOursToTell || reading.failure) return false;
    let isFirst = false;
    const written = await ledger.update(
      'instance',
      instance.id,
      (record) => {
        isFirst = !record?.end;
        return isFirst ? { ...withInstance(record, instance), retirement: undefined, end: finished.end } : undefined;
      },
      deadline,
    );
    return isFirst && !failed(written);
  }

  async function onEnd(own: OwnInstance, eventAt: number, deadline: Deadline): Promise<Outcome> {
    const { record } = own;
    const instanceId = record.id;
    // Deleting the registration of a runner that is still up would kill its job, so the event alone is not enough.
    if (!hasEnded(own.instance)) return outcomeOf({ reason: 'still-running', instanceId });

    const now = clock.now();
    const instance = { ...own.instance, endedAt: Math.min(own.instance.endedAt ?? Infinity, eventAt) };
    const reading = await readRegistrations(services, own, INSTANCE_EVENT_TIME.readRunners(deadline));
    const observed = { instance, reading };
    // An instance that has ended has no boot time left.
    const finished = record.end ? record : withEnd(record, observed, endSeenInEc2(record, instance, now), 0, now);
    const end = finished.end!;
    const reason = reasonFor(observed, end);
    const job = reason === 'reclaimed' ? await jobOn(record, instance.endedAt, deadline) : undefined;
    const outcome = outcomeOf({ reason, instanceId, end, job: job && jobKey(job) });
    const planned = findLeftovers([observed]);
    if (settings.dryRun) return { ...outcome, sideDecisions: planned.map(describeLeftover) };

    // The record comes first, because a leftover registration is the evidence that a boot failed.
    const isNewReclaim = reason === 'reclaimed' && (await noteReclaim(record, instance.endedAt, deadline));
    const isNewEnd = !record.end && (await noteEnd(observed, finished, deadline));
    const leftovers = await removeLeftovers(services, planned, deadline);
    const wasLost = isNewEnd && (reason === 'failed-boot' || reason === 'reclaimed');
    const replaced = wasLost ? await replace(record, deadline) : [];
    const counts = {
      SpotInterruptions: Number(isNewReclaim),
      JobsInterrupted: Number(isNewReclaim && job !== undefined),
      InstancesNeverOnline: Number(isNewEnd && end.neverOnline === true),
    };
    return {
      ...outcome,
      sideDecisions: [...leftovers.map(describeLeftover), ...replaced],
      otherMetrics: settings.metrics ? [{ counts, dimensions: { Environment: record.environment } }] : [],
      failure: reading.failure && `could not read the runners of ${instanceId}: ${reading.failure.message}`,
    };
  }

  // If EC2 cannot be read this throws, and Lambda tries the event again.
  return async (ec2Event, deadline) => {
    const event = parseInstanceEvent(ec2Event);
    if (typeof event === 'string') return outcomeOf({ reason: event });
    const own = await findOwnInstance(services, environments, event, deadline);
    if (!own) return outcomeOf({ reason: 'not-ours', instanceId: event.instanceId });
    const at = Math.min(event.at ?? Infinity, clock.now());
    return event.kind === 'warning' ? onWarning(own, at, deadline) : onEnd(own, at, deadline);
  };
}
