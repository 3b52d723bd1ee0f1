import { LAUNCH_FAILURES } from '../launch/result.js';
import type { Decision, ReportFormat } from '../report/decision.js';
import type { PlaceDecision } from './runner-plan.js';
import { STANDBY_REASONS, type StandbyDecision, type StandbyReason } from './standby-plan.js';

export type OwnedPlace = PlaceDecision & { owner: string };

type SideReason = 'launch-undone' | 'pool-paused' | 'runner-released' | 'slot-yielded' | StandbyReason;

export const WARM_POOL_REPORT: ReportFormat<OwnedPlace, PlaceDecision['reason'] | SideReason> = {
  census: {
    noun: 'pool slot(s)',
    metricPrefix: 'Pool',
    categories: ['ready', 'booting', 'launched', 'would-launch', 'at-maximum', 'failed'],
  },
  describe({ reason, instanceId, error, owner }, applied) {
    const facts = { reason, instanceId, error, details: { owner } };
    if (reason === 'ready' || reason === 'booting' || reason === 'at-maximum') {
      // Node 20 is slow to add fields after a spread, and this runs for each place in each minute of a simulation.
      return { category: reason, level: 'debug', message: `a pool slot is ${reason}`, ...facts };
    }
    if (reason !== 'pool-short') {
      return {
        ...facts,
        category: 'failed',
        level: 'warn',
        message: `failed to fill a pool slot: ${LAUNCH_FAILURES[reason]}`,
      };
    }
    const message = `${applied ? `launched ${instanceId}` : 'would launch an instance'}: the pool is short`;
    return { ...facts, category: applied ? 'launched' : 'would-launch', level: 'info', message };
  },
};

export const PAUSED: Decision = { reason: 'pool-paused', level: 'info', message: 'an operator has paused the pool' };

export const SLOT_YIELDED: Decision = {
  reason: 'slot-yielded',
  level: 'info',
  message: 'one slot is left free, for a parked job that no warm runner takes',
};

export const describeRelease = (instanceId: string, applied: boolean): Decision<'runner-released'> => ({
  reason: 'runner-released',
  level: 'info',
  message: `${applied ? 'released' : 'would release'} ${instanceId}: it has no place in the warm pool now`,
  instanceId,
});

const ACTIONS = {
  keep: ['kept', 'would keep'],
  release: ['released', 'would release'],
  launch: ['launched', 'would launch'],
  fail: ['could not launch', 'could not launch'],
} as const;

export function describeStandby({ reason, instanceId, error }: StandbyDecision, applied: boolean): Decision {
  const [action, meaning] = STANDBY_REASONS[reason];
  const isTrouble = action === 'fail' || reason === 'standby-stuck';
  return {
    reason,
    level: isTrouble ? 'warn' : action === 'keep' ? 'debug' : 'info',
    message: `${ACTIONS[action][applied ? 0 : 1]} ${instanceId ?? 'a standby'}: ${meaning}`,
    instanceId,
    error,
  };
}

export function countStandbys(decisions: StandbyDecision[]): Record<string, number> {
  const count = (wanted: StandbyReason) => decisions.filter(({ reason }) => reason === wanted).length;
  return {
    StandbysReady: count('standby-ready'),
    StandbysPreparing: count('standby-preparing'),
    StandbysLaunched: count('standby-short'),
  };
}
