// Pieces together what the handlers would have written to an instance's record, from the decisions that they logged.
import { parseJobKey, type JobRef } from '../../fleet/job.js';
import type { InstanceEnd, InstanceRecord } from '../../ledger/records.js';
import { parseIsoTime } from '../../runtime/iso-time.js';
import { SWEEP_REASONS, type SweepReason } from '../../scale-down/decision.js';
import type { HandlerName } from '../../wiring/handlers.js';
import { handlerNamed, type ConfiguredHandler, type DeployedPool } from '../deployment/deployment.js';
import { categoryOfReason } from './dispatch-reason.js';
import type { LoggedDecision } from './logs.js';

const OF_A_POOL: HandlerName[] = ['scaleUpHandler', 'adjustPool', 'scaleDownHandler'];
const SHARED: HandlerName[] = ['removedPoolsHandler', 'instanceEventHandler'];

/** The handlers whose logs tell of these pools' instances. */
export const handlersThatLogInstances = (pools: DeployedPool[], shared: ConfiguredHandler[]): ConfiguredHandler[] => [
  ...pools.flatMap(({ handlers }) => OF_A_POOL.flatMap((name) => handlerNamed(handlers, name) ?? [])),
  ...SHARED.flatMap((name) => handlerNamed(shared, name) ?? []),
];

export interface LoggedInstance extends Pick<InstanceRecord, 'launchedFor' | 'retirement' | 'end'> {
  environment?: string;
  launchedAt?: number;
  /** The last time that a line showed it running. */
  lastSeenAt?: number;
  /** The jobs that were seen on it, newest first. */
  jobs: JobRef[];
}

/** Takes in one decision about the instance. The functions' logs may be read in any order. */
export function withDecision(known: LoggedInstance = { jobs: [] }, line: LoggedDecision): LoggedInstance {
  const { at, reason, evidence } = line;
  const isLaunch = launches(line);
  const launchedAt = isLaunch ? at : parseIsoTime(evidence?.launchedAt);
  // Sweeps go on logging a stopped instance or a standby.
  const isRunning = launchedAt !== undefined && reason !== 'stopped' && !reason.startsWith('standby-');
  const job = reason === 'job-running' || reason === 'reclaimed' ? parseJobKey(line.job) : undefined;
  const isRequest = evidence?.retiringAs !== undefined && !line.dryRun && at >= (known.retirement?.at ?? at);
  return {
    environment: known.environment ?? line.environment,
    launchedAt: launchedAt === undefined ? known.launchedAt : Math.min(launchedAt, known.launchedAt ?? Infinity),
    launchedFor: known.launchedFor ?? (isLaunch ? parseJobKey(line.launchedFor) : undefined),
    lastSeenAt: isRunning ? Math.max(at, known.lastSeenAt ?? at) : known.lastSeenAt,
    jobs: job && !known.jobs.some(({ id }) => id === job.id) ? [job, ...known.jobs] : known.jobs,
    retirement: isRequest ? groundsIn(line) : known.retirement,
    // Whoever ends an instance knows why, so that account replaces the one of a handler that only saw the end.
    end: endCausedBy(line) ?? known.end ?? endSeenBy(line),
  };
}

function launches({ handler, reason }: LoggedDecision): boolean {
  if (handler === 'adjustPool') return reason === 'pool-short' || reason === 'standby-short';
  return handler === 'scaleUpHandler' && categoryOfReason(reason) === 'launched';
}

const groundsIn = ({ at, reason, evidence }: LoggedDecision) => ({
  at,
  reason: evidence?.retiringAs ?? reason,
  evidence: evidence && { reading: evidence.reading, since: parseIsoTime(evidence.since), jobCheck: evidence.jobCheck },
});

function endCausedBy(line: LoggedDecision): InstanceEnd | undefined {
  const { at, handler, reason, dryRun } = line;
  if (dryRun) return undefined;
  // A launcher that leaves the instance to scale-down says whether it has flagged it.
  if (reason === 'launch-undone' && line.flagged === undefined) return { at, by: 'launcher', reason };
  const isSweep = handler === 'scaleDownHandler' || handler === 'removedPoolsHandler';
  const isRemoval = isSweep && SWEEP_REASONS[reason as SweepReason]?.[0] === 'terminated';
  return isRemoval ? { ...groundsIn(line), by: 'scale-down' } : undefined;
}

const endSeenBy = ({ at, reason, endedBy, cause }: LoggedDecision): InstanceEnd | undefined =>
  endedBy && { at, by: endedBy, reason: cause, retired: reason === 'retired' || undefined };
