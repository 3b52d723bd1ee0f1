import { lastStartOf, type Instance } from '../fleet/instance.js';
import { isLeased } from '../fleet/lease.js';
import { isWarned, phaseOf } from '../fleet/phase.js';
import type { ObservedInstance } from '../fleet/reading.js';
import { extendSpan, startOfSpan } from '../idle-confirmation/window.js';
import { holdsSlot } from '../observe/slots.js';
import { MINUTE_MS } from '../runtime/clock.js';
import type { ScaleDownSettings } from '../settings/handlers.js';
import { categoryOf, isRemoval, type InstanceDecision } from './decision.js';
import { LONG_WINDOW_MS, needsLongWindow } from './long-window.js';
import { isRetiring, withRequestsCapped, withRetirement } from './retirement.js';
import { isStandbyRemoval, reasonForStandby, reasonForStopped } from './standby.js';

/** Keeps a duplicated or retried invocation from passing for the later sweep that an orphan needs. */
const ORPHAN_GRACE_MS = MINUTE_MS;

/** Everything besides the snapshot that a decision depends on. */
export interface PlanContext {
  settings: ScaleDownSettings;
  now: number;
  /** When an instance's idle span was last broken, beyond what its tags say. */
  brokenAt(instanceId: string): number;
}

type Conclusion = Pick<InstanceDecision, 'reason' | 'since' | 'idleSince' | 'longWindow' | 'removableAt' | 'failure'>;

/** One decision for each instance, in the order in which to remove them. */
export function plan(fleet: ObservedInstance[], context: PlanContext): InstanceDecision[] {
  const period = context.settings.idleSchedule.find((entry) => entry.isActive(context.now));
  const direction = period?.evictionStrategy === 'newest_first' ? -1 : 1;
  const decisions = fleet
    .map((observed) => decide(observed, context))
    .sort((a, b) => direction * oldestFirst(a.instance, b.instance));

  const reservable = decisions.filter((decision) => canBeReserved(decision, context));
  // The warm pool's runners count towards the reserve, so that a deployment with both keeps the larger number.
  const places = (period?.idleCount ?? 0) - decisions.filter(({ reason }) => reason === 'warm-reserve').length;
  const reserved = new Set(reservable.slice(Math.max(0, reservable.length - places)));
  const canWait = ({ instance }: InstanceDecision) => Number(!isWarned(instance));
  // If the cap leaves some for later, those should be the ones that can still take a job.
  const canTakeJobs = ({ reading }: InstanceDecision) => Number(reading.state === 'idle');
  // Those that have refused to retire come late, and take turns, so that they cannot use up the cap. One whose agent is
  // silent comes last: it has had its place, and its job check may fail sweep after sweep.
  const lastRefusal = ({ instance, agentSilent }: InstanceDecision) =>
    agentSilent ? context.now : (instance.lastRefusalAt ?? 0);
  const inOrder = decisions
    .filter((decision) => !isStandbyRemoval(decision))
    .map((decision): InstanceDecision => {
      const { instance, reading } = decision;
      return reserved.has(decision) ? { instance, reading, reason: 'idle-reserve' } : decision;
    })
    .sort((a, b) => canWait(a) - canWait(b) || lastRefusal(a) - lastRefusal(b) || canTakeJobs(a) - canTakeJobs(b));
  return [
    ...withRequestsCapped(inOrder, terminationCap(context.settings, fleet)),
    ...decisions.filter(isStandbyRemoval),
  ];
}

/** The decision about one instance by itself. It is made again, from fresh reads, just before a removal. */
export function decide({ instance, reading }: ObservedInstance, context: PlanContext): InstanceDecision {
  const decision = withRetirement({ instance, reading, ...conclude({ instance, reading }, context) }, context.now);
  const isWarm = isLeased(instance, context.now) && canBeReserved(decision, context);
  return isWarm ? { instance, reading, reason: 'warm-reserve' } : decision;
}

/** How many instances one sweep may remove. */
export function terminationCap({ maxTerminations: cap }: ScaleDownSettings, fleet: ObservedInstance[]): number {
  if (!cap) return Infinity;
  const size = fleet.filter(({ instance }) => holdsSlot(instance)).length;
  return cap.isPercentage ? Math.ceil((size * cap.amount) / 100) : cap.amount;
}

const oldestFirst = (a: Instance, b: Instance) => a.launchedAt - b.launchedAt || (a.id < b.id ? -1 : 1);

function conclude(observed: ObservedInstance, context: PlanContext): Conclusion {
  const { instance, reading } = observed;
  if (!instance.owner) return { reason: 'no-owner' };
  if (instance.bypassRemoval) return { reason: 'bypassed' };

  switch (phaseOf(observed, context.settings.bootTimeMs, context.now)) {
    case 'preparing':
    case 'standby':
      return { reason: reasonForStandby(instance, context.settings, context.now) };
    case 'stopped':
      return { reason: reasonForStopped(observed, context.settings, context.now) };
    case 'ended':
      return { reason: 'changed-meanwhile' };
    case 'unknown':
      if (reading.skipped) return { reason: reading.skipped };
      return { reason: reading.state === 'unread' ? 'out-of-time' : 'reading-failed', failure: reading.failure };
    case 'working':
      return { reason: 'busy' };
    case 'hung':
      return concludeHung(instance, context);
    case 'warned':
      // There is no time for a window: a job that it took now would be lost.
      return { reason: 'spot-warned' };
    case 'idle':
      return concludeNotBusy(observed, context);
    case 'booting':
    case 'offline':
    case 'never-online':
      return concludeNotOnline(observed, context);
  }
}

/** Every instance gets its whole boot time, even one that is no longer expected to come online. */
function concludeNotOnline(observed: ObservedInstance, context: PlanContext): Conclusion {
  const { instance, reading } = observed;
  const { settings, now } = context;
  const bootedAt = instance.launchedAt + settings.bootTimeMs;
  if (reading.runners.length > 0) {
    if (now >= bootedAt) return concludeNotBusy(observed, context);
    const windowOpensAt = Math.max(bootedAt, minimumRunningTimeEnd(instance, settings));
    return { reason: 'booting', removableAt: windowOpensAt + settings.windowMs };
  }
  if (reading.jobJustEnded) return { reason: 'shutting-down' };
  if (now >= bootedAt && reading.state === 'absent') return concludeOrphan(instance, now);
  return { reason: 'booting', removableAt: Math.max(now, bootedAt) + ORPHAN_GRACE_MS };
}

function concludeNotBusy({ instance, reading }: ObservedInstance, context: PlanContext): Conclusion {
  const { settings, now } = context;
  // No span starts this early: a true idle reading before the first job, and a false one during it, would complete it.
  const matureAt = minimumRunningTimeEnd(instance, settings);
  if (now < matureAt) return { reason: 'minimum-running-time', removableAt: matureAt + settings.windowMs };

  const brokenAt = Math.max(context.brokenAt(instance.id), lastStartOf(instance, now));
  const span = { tag: instance.idleMark, brokenAt, now };
  const idleSince = startOfSpan(span);
  const longWindow = settings.jobCheck && needsLongWindow(instance, idleSince, now);
  const windowMs = Math.max(settings.windowMs, longWindow ? LONG_WINDOW_MS : 0);
  const { state, since } = extendSpan({ ...span, windowMs });
  const removal = reasonToReplace(instance, context) ?? (reading.state === 'idle' ? 'idle' : 'offline');
  const reasons = { start: 'window-started', open: 'window-open', complete: removal } as const;
  return { reason: reasons[state], since, idleSince, longWindow, removableAt: (idleSince ?? since) + windowMs };
}

function concludeHung({ hungMark, launchedAt }: Instance, { settings, now }: PlanContext): Conclusion {
  const windowMs = settings.hungGraceMs;
  const { state, since } = extendSpan({ tag: hungMark, brokenAt: launchedAt, now, windowMs });
  const reasons = { start: 'hung-suspected', open: 'hung-pending', complete: 'hung' } as const;
  return { reason: reasons[state], since, removableAt: since + windowMs };
}

function concludeOrphan({ orphan, launchedAt, restarted }: Instance, now: number): Conclusion {
  const since = orphan?.since;
  const isVoid = since === undefined ? restarted : since > now || since <= launchedAt;
  if (!orphan || isVoid) return { reason: 'orphan-suspected', since: now, removableAt: now + ORPHAN_GRACE_MS };
  const removableAt = since === undefined ? now : since + ORPHAN_GRACE_MS;
  return { reason: now >= removableAt ? 'orphan' : 'orphan-pending', since, removableAt };
}

const minimumRunningTimeEnd = ({ launchedAt, drainedAt }: Instance, settings: ScaleDownSettings) =>
  launchedAt + (drainedAt === undefined ? settings.minimumRunningTimeMs : 0);

/** Why the instance should go even if an idle runner is wanted, if it should. */
function reasonToReplace({ launchedAt, drainedAt }: Instance, { settings, now }: PlanContext) {
  if (drainedAt !== undefined) return 'drained';
  return now - launchedAt >= (settings.maxAgeMs ?? Infinity) ? 'max-age' : undefined;
}

function canBeReserved(decision: InstanceDecision, context: PlanContext): boolean {
  if (isWarned(decision.instance)) return false;
  const isLeaving = isRemoval(decision) || isRetiring(decision) || categoryOf(decision) === 'idle-deferred';
  return isLeaving && decision.reading.state === 'idle' && !reasonToReplace(decision.instance, context);
}
