// How `explain` words an instance's history.
import { jobKey } from '../../fleet/job.js';
import { isSpotReclaim } from '../../ledger/instance-record.js';
import { SWEEP_REASONS, type SweepReason } from '../../scale-down/decision.js';
import type { Sources } from '../fleet/sources.js';
import { timeOrNull } from '../fleet/view.js';
import { formatTime } from '../format.js';
import type { InstanceHistory, KnownEnd } from '../records/instance-history.js';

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

function describeEvidence({ by, reason, evidence }: KnownEnd): string | undefined {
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
