import { reportCensus, type Census } from '../runtime/census.js';
import { toIsoTime } from '../runtime/iso-time.js';
import type { Logger, Runtime } from '../runtime/runtime.js';
import type { CommonSettings } from '../settings/handlers.js';
import { categoryOf, isRemoval, SWEEP_CATEGORIES, SWEEP_REASONS, type SweepCategory, type Verdict } from './verdict.js';

export const SWEEP_CENSUS = { noun: 'runner(s)', metricPrefix: 'ScaleDown', categories: SWEEP_CATEGORIES };

export function reportSweep(
  runtime: Runtime,
  settings: CommonSettings,
  outcomes: Verdict[],
  otherMetrics: Record<string, number>,
): Census<SweepCategory> {
  for (const outcome of outcomes) logOutcome(runtime.log, outcome, settings.dryRun);
  const categories = outcomes.map((outcome) => categoryOf(outcome, settings.dryRun));
  return reportCensus(runtime, settings, SWEEP_CENSUS, categories, {
    JobsSaved: outcomes.filter(({ reason }) => reason === 'job-running').length,
    InstancesStopped: outcomes.filter(({ reason }) => reason === 'stopped').length,
    ...otherMetrics,
  });
}

function logOutcome(log: Logger, outcome: Verdict, dryRun: boolean): void {
  const { instance, owner, reading, reason, since, removableAt, jobCheck, job, deregistered, failure } = outcome;
  const category = categoryOf(outcome, dryRun);
  const action = !isRemoval(outcome) ? (dryRun ? 'would keep' : 'kept') : dryRun ? 'would terminate' : 'terminated';
  const caveat = jobCheck === 'window-alone' ? '; too large to scan in full, so the window alone decided' : '';
  log[category === 'unknown' || category === 'failed' || reason === 'stopped' ? 'warn' : 'info'](
    `${action} ${instance.id}: ${SWEEP_REASONS[reason][1]}${caveat}`,
    {
      instanceId: instance.id,
      owner: owner?.name,
      reason,
      evidence: {
        reading: reading.state,
        runnerIds: reading.runners.map((runner) => runner.id),
        launchedAt: toIsoTime(instance.launchedAt),
        since: since === undefined ? undefined : toIsoTime(since),
        jobCheck,
        job,
        deregistered,
      },
      removableAt: removableAt === undefined || isRemoval(outcome) ? undefined : toIsoTime(removableAt),
      error: failure?.message,
    },
  );
}
