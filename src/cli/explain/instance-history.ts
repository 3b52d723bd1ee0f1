// What is known of an instance's life and end: from the ledger, and otherwise from EC2, its tags and the logs.
import { hasEnded, type Instance } from '../../fleet/instance.js';
import { jobKey, parseJobKey, type JobRef } from '../../fleet/job.js';
import { endSeenInEc2, withInstance } from '../../ledger/instance-record.js';
import type { InstanceEnd, InstanceRecord } from '../../ledger/records.js';
import { parseIsoTime } from '../../runtime/iso-time.js';
import { SWEEP_REASONS, type SweepReason } from '../../scale-down/decision.js';
import { servesOnePool } from '../deployment/deployment.js';
import type { Sources } from '../fleet/sources.js';
import { timeOrNull } from '../fleet/view.js';
import { formatTime } from '../format.js';
import { readLoggedDecisions, type LoggedDecision } from './logs.js';

const HANDLERS_THAT_LOG_INSTANCES = ['scaleDownHandler', 'scaleUpHandler', 'adjustPool', 'instanceEventHandler'];

/** EC2 does not always say when an instance ended. */
export type KnownEnd = Omit<InstanceEnd, 'at'> & { at?: number };

export interface InstanceHistory extends Partial<Omit<InstanceRecord, 'id' | 'jobs' | 'end'>> {
  id: string;
  /** Newest first. */
  jobs: (JobRef & { startedAt?: number })[];
  /** Undefined while EC2 shows the instance alive, and if nothing at all is known of it. */
  end?: KnownEnd;
}

/** `described` is undefined for an instance that EC2 has forgotten. The logs are searched from `logsSince`, if given. */
export async function readInstanceHistory(
  sources: Sources,
  id: string,
  described: Instance | undefined,
  logsSince?: number,
): Promise<InstanceHistory> {
  const stored = await sources.readLedger((ledger, deadline) => ledger.read('instance', id, deadline));
  const record = described ? withInstance(stored, described) : stored;
  const known: InstanceHistory = { id, jobs: [], ...record, environment: record?.environment || undefined };
  if (known.end || (described && !hasEnded(described))) return known;

  const { pools, shared } = sources.deployment;
  const handlers = [
    ...pools
      .filter(({ environment }) => environment === (known.environment ?? environment))
      .flatMap((pool) => pool.handlers),
    ...shared,
  ].filter(({ name }) => HANDLERS_THAT_LOG_INSTANCES.includes(name));
  const lines =
    logsSince === undefined ? [] : await readLoggedDecisions(sources, handlers, id, known.launchedAt ?? logsSince);
  const logged = lines.filter(({ instanceId }) => instanceId === id);
  if (!record && logged.length === 0) return known;

  const launch = logged.find(({ message }) => message.startsWith('launched '));
  const seenJobs = new Set(
    logged.filter(({ reason }) => reason === 'job-running' || reason === 'reclaimed').map(({ job }) => job),
  );
  return {
    ...known,
    environment: known.environment ?? logged.find(({ handler }) => servesOnePool(handler))?.environment,
    launchedAt:
      known.launchedAt ?? launch?.at ?? parseIsoTime(logged.find(({ evidence }) => evidence)?.evidence?.launchedAt),
    launchedFor: known.launchedFor ?? parseJobKey(launch?.launchedFor),
    jobs: known.jobs.length > 0 ? known.jobs : [...seenJobs].reverse().flatMap((job) => parseJobKey(job) ?? []),
    end:
      loggedEnd(id, logged) ??
      (described ? describedEnd(withInstance(stored, described), described) : { by: 'unknown' }),
  };
}

function describedEnd(record: InstanceRecord, described: Instance): KnownEnd {
  return { ...endSeenInEc2(record, described, Date.now()), at: described.endedAt };
}

const evidenceIn = ({ evidence }: LoggedDecision): KnownEnd['evidence'] =>
  evidence && { reading: evidence.reading, since: parseIsoTime(evidence.since), jobCheck: evidence.jobCheck };

function loggedEnd(id: string, logged: LoggedDecision[]): KnownEnd | undefined {
  const sweeps = logged.filter(({ handler }) => handler === 'scaleDownHandler');
  const removal = sweeps.find(({ message }) => message.startsWith(`terminated ${id}`));
  if (removal) return { at: removal.at, by: 'scale-down', reason: removal.reason, evidence: evidenceIn(removal) };

  const event = logged.find(({ endedBy }) => endedBy);
  const request = sweeps.findLast(({ evidence }) => evidence?.retiringAs);
  if (event?.reason === 'retired') {
    const reason = request?.evidence?.retiringAs;
    return { at: event.at, by: 'scale-down', retired: true, reason, evidence: request && evidenceIn(request) };
  }
  if (event) return { at: event.at, by: event.endedBy!, reason: event.cause };

  const undone = logged.find(({ reason }) => reason === 'launch-undone');
  return undone && { at: undone.at, by: 'launcher', reason: undone.reason };
}

export const isSpotReclaim = ({ by, reason }: KnownEnd): boolean => by === 'ec2' && /spot/i.test(reason ?? '');

/** Says who ended the instance, in words that follow its id. */
export function describeEnd(end: KnownEnd): string {
  const { by, reason = '' } = end;
  switch (by) {
    case 'scale-down': {
      const grounds = reason && ` (${SWEEP_REASONS[reason as SweepReason]?.[1] ?? reason})`;
      return `${end.retired ? 'retired at the request of' : 'was removed by'} scale-down${grounds}`;
    }
    case 'launcher':
      return 'was given up, because its launch could not be completed';
    case 'itself':
      return 'shut itself down';
    case 'ec2':
      return isSpotReclaim(end) ? 'was reclaimed by EC2 as spot capacity' : `was ended by EC2 (${reason})`;
    case 'someone-else':
      return 'was terminated through the EC2 API, and not by scale-down as far as is known';
    case 'unknown':
      return 'has ended, and it is not known who ended it';
  }
}

const JOB_CHECKS: Record<string, string> = {
  'no-job': 'the job check found no job on it',
  off: 'the job check was off',
  'window-alone': 'the organisation was too large to scan in full, so the window alone decided',
};

export function describeEvidence({ by, reason, evidence }: KnownEnd): string | undefined {
  if (!evidence)
    return by !== 'launcher' && by !== 'scale-down' && reason ? `EC2 gave the reason ${reason}` : undefined;
  const { reading, since, jobCheck } = evidence;
  const readings = `its runner was read as ${reading}${since === undefined ? '' : ` from ${formatTime(since)} on`}`;
  return jobCheck ? `${readings}, and ${JOB_CHECKS[jobCheck] ?? `the job check gave ${jobCheck}`}` : readings;
}

/** The instance's history as `--json` prints it, with what the ledger knows of its jobs. */
export async function viewOfHistory(sources: Sources, history: InstanceHistory) {
  const { end, launchedFor, standby, jobs } = history;
  const ids = jobs.map(({ id }) => id);
  const records = await sources.readLedger((ledger, deadline) => ledger.readJobs(ids, deadline));
  return {
    type: history.type ?? null,
    market: history.market ?? null,
    zone: history.zone ?? null,
    launchedAt: timeOrNull(history.launchedAt),
    launchedFor: launchedFor ? jobKey(launchedFor) : null,
    standby: standby
      ? {
          stoppedAt: timeOrNull(standby.stoppedAt),
          startedAt: timeOrNull(standby.startedAt),
          diskGb: standby.diskGb ?? null,
        }
      : null,
    onlineAt: timeOrNull(history.onlineAt),
    jobs: jobs.map((job) => {
      const { name = null, workflow = null, conclusion = null } = records?.get(job.id) ?? {};
      return { job: jobKey(job), startedAt: timeOrNull(job.startedAt), workflow, name, conclusion };
    }),
    end: end
      ? {
          at: timeOrNull(end.at),
          by: end.by,
          reason: end.reason ?? null,
          evidence: describeEvidence(end) ?? null,
          neverOnline: end.neverOnline ?? null,
        }
      : null,
  };
}

export type HistoryView = Awaited<ReturnType<typeof viewOfHistory>>;
