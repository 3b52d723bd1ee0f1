// What a boot test's instance has shown so far, and whether it can still pass. It makes no request.
import { endedItself, hasEnded, isLive, wasReclaimed, type Instance } from '../../fleet/instance.js';
import { isWarned } from '../../fleet/phase.js';
import type { Reading } from '../../fleet/reading.js';
import { hasRetired } from '../../fleet/retirement.js';
import { TAG } from '../../fleet/tags.js';
import { formatDuration } from '../format.js';

export const STAGES = [
  'launched',
  'token collected',
  'runner online',
  'agent ready',
  'retired',
  'deregistered',
] as const;

export type Stage = (typeof STAGES)[number];

/** One look at the instance. */
export interface Sighting {
  at: number;
  instance: Instance;
  reading: Reading;
  /** Undefined if SSM was not asked, or did not say. */
  hasToken: boolean | undefined;
}

export type Outcome = { level: 'ok' | 'skip'; note?: string } | { level: 'fail'; note: string; fix: string };

const OK: Outcome = { level: 'ok' };
const fail = (note: string, fix: string): Outcome => ({ level: 'fail', note, fix });

const AGENT_LOG = 'Its log is agent.log, beside the boot log.';

/** How a stage that every earlier one has led up to has gone, or undefined while that is open. */
export function outcomeOf(stage: Stage, sighting: Sighting, bootTimeMs: number): Outcome | undefined {
  const { at, instance, reading, hasToken } = sighting;
  const hasConnected = reading.runners.some(({ neverConnected }) => !neverConnected);
  const isOnline = reading.runners.some(({ online }) => online);
  const isLate = at - instance.launchedAt >= bootTimeMs;
  const tooSlow = (what: string) =>
    fail(
      `${what} within the boot time of ${formatDuration(bootTimeMs)}`,
      'See where the log stops. If the boot is only slow, raise the boot time.',
    );

  switch (stage) {
    case 'launched':
      return {
        level: 'ok',
        note: [instance.id, instance.type, instance.market, instance.zone].filter(Boolean).join(', '),
      };
    case 'token collected':
      if (hasToken === false) return OK;
      if (hasConnected && hasToken)
        return fail('the runner has started, but its token is still in SSM', 'Have the boot script delete it first.');
      if (hasToken)
        return earlyEnd(instance) ?? (isLate ? tooSlow('the instance did not collect its token') : undefined);
      return hasConnected || isLate || !isLive(instance) ? { level: 'skip', note: 'SSM could not be read' } : undefined;
    case 'runner online':
      if (isOnline) return OK;
      return earlyEnd(instance) ?? (isLate && !reading.failure ? tooSlow('the runner did not come online') : undefined);
    case 'agent ready':
      if (instance.hasAgent) return OK;
      if (isLive(instance)) return undefined;
      if (!wasRemoved(instance)) return earlyEnd(instance);
      // Our launch template gives the tag to each instance that is to have an agent.
      return TAG.agent in instance.tags
        ? fail('the agent never became ready, so scale-down removed the instance from outside', AGENT_LOG)
        : { level: 'skip', note: 'the instance has no agent' };
    case 'retired':
      if (hasRetired(instance, at)) return { level: 'ok', note: 'it shut itself down when scale-down asked' };
      // The next sweep withdraws a refused request, and only the refusal stays.
      if (instance.lastRefusalAt !== undefined && reading.state === 'idle')
        return fail('the agent refused to retire, although its runner has no job', AGENT_LOG);
      if (!wasRemoved(instance)) return earlyEnd(instance);
      return instance.retireRequest
        ? fail('the agent did not answer, so scale-down removed the instance from outside', AGENT_LOG)
        : { level: 'ok', note: 'it was terminated from outside' };
    case 'deregistered':
      return reading.state === 'absent' ? OK : undefined;
  }
}

/** EC2 does not say who terminated an instance, but only scale-down has a reason to. */
const wasRemoved = (instance: Instance): boolean =>
  hasEnded(instance) && instance.stateReason === 'Client.UserInitiatedShutdown' && !isWarned(instance);

function earlyEnd(instance: Instance): Outcome | undefined {
  if (wasReclaimed(instance) || isWarned(instance))
    return fail('EC2 took the spot instance back', 'That says nothing of the pool. Run this again.');
  // EC2 can give its reason a moment after the change of state.
  if (isLive(instance) || (!instance.stateReason && instance.state === 'shutting-down')) return undefined;
  if (endedItself(instance))
    return fail('the instance shut itself down', 'It does that when its boot or its runner fails. The log says why.');
  return fail(
    `the instance is ${instance.state}: ${instance.stateReason ?? 'EC2 gives no reason'}`,
    `See runnerctl explain ${instance.id}.`,
  );
}
