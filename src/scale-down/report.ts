import type { Decision, ReportFormat } from '../report/decision.js';
import { toIsoTime } from '../runtime/iso-time.js';
import {
  categoryOf,
  isRemoval,
  SWEEP_CATEGORIES,
  SWEEP_REASONS,
  type InstanceDecision,
  type SweepReason,
} from './decision.js';
import { isRequest } from './retirement.js';

export const SCALE_DOWN_REPORT: ReportFormat<InstanceDecision, SweepReason | 'instance-terminated'> = {
  census: { noun: 'runner(s)', metricPrefix: 'ScaleDown', categories: SWEEP_CATEGORIES },
  describe,
};

export function countDecisions(decisions: InstanceDecision[]): Record<string, number> {
  const count = (wanted: SweepReason) => decisions.filter(({ reason }) => reason === wanted).length;
  return {
    JobsSaved: count('job-running'),
    InstancesStopped: count('stopped'),
    RetirementsRequested: count('retirement-requested'),
    RetirementsRefused: count('retirement-refused'),
    AgentsSilent: decisions.filter(({ agentSilent }) => agentSilent).length,
  };
}

const timeOf = (ms: number | undefined) => (ms === undefined ? undefined : toIsoTime(ms));

function actionsFor(decision: InstanceDecision): [done: string, planned: string] {
  if (isRemoval(decision)) return ['terminated', 'would terminate'];
  return isRequest(decision) ? ['asked', 'would ask'] : ['kept', 'would keep'];
}

function describe(decision: InstanceDecision, applied: boolean): Decision<SweepReason> {
  const { instance, reading, reason, since, removableAt, jobCheck, job, deregistered, failure } = decision;
  const { retiringAs, agentSilent, overruled, longWindow } = decision;
  const removal = isRemoval(decision);
  const category = removal && !applied ? 'would-terminate' : categoryOf(decision);
  const [done, planned] = actionsFor(decision);
  const action = applied ? done : planned;
  const isTrouble =
    category === 'unknown' ||
    category === 'failed' ||
    reason === 'stopped' ||
    reason === 'standby-stuck' ||
    reason === 'standby-never-started' ||
    agentSilent ||
    overruled;
  const notes = [
    jobCheck === 'window-alone' && 'too large to scan in full, so the window alone decided',
    longWindow && !removal && 'too large to scan in full, so the window is at least 30 minutes',
    agentSilent && 'its agent did not answer for 15 minutes',
    overruled && 'it refused to retire when that could protect no job',
  ].filter(Boolean);
  return {
    reason,
    category,
    level: isTrouble ? 'warn' : 'info',
    message: `${action} ${instance.id}: ${[SWEEP_REASONS[reason][1], ...notes].join('; ')}`,
    instanceId: instance.id,
    job,
    error: failure?.message,
    details: {
      owner: instance.owner?.name,
      evidence: {
        reading: reading.state,
        runnerIds: reading.runners.map((runner) => runner.id),
        launchedAt: toIsoTime(instance.launchedAt),
        since: timeOf(since),
        jobCheck,
        job,
        deregistered,
        retiringAs,
        agentSilent,
        overruled,
      },
      removableAt: removal ? undefined : timeOf(removableAt),
    },
  };
}
