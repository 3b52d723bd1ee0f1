// The one account of an instance's life and end, for `explain` and `report`. The ledger's record comes first, then what
// the handlers logged, and then what EC2 still shows.
import { hasEnded, type Instance } from '../../fleet/instance.js';
import type { JobRef } from '../../fleet/job.js';
import { endSeenInEc2, withInstance } from '../../ledger/instance-record.js';
import type { InstanceEnd, InstanceRecord } from '../../ledger/records.js';
import { systemClock } from '../../runtime/clock.js';
import type { Sources } from '../fleet/sources.js';
import { handlersThatLogInstances, withDecision, type LoggedInstance } from './logged-instance.js';
import { searchLoggedDecisions } from './logs.js';

/** EC2 does not always say when an instance ended. */
export type KnownEnd = Omit<InstanceEnd, 'at'> & { at?: number };

export interface InstanceHistory extends Partial<Omit<InstanceRecord, 'id' | 'jobs' | 'end'>> {
  id: string;
  /** Newest first. */
  jobs: (JobRef & { startedAt?: number })[];
  /** The last time that a log line showed it running. */
  lastSeenAt?: number;
  /** Undefined while EC2 shows the instance alive, and if nothing tells of its end. */
  end?: KnownEnd;
}

export interface Accounts {
  stored?: InstanceRecord;
  logged?: LoggedInstance;
  described?: Instance;
}

export function historyOf(id: string, { stored, logged, described }: Accounts): InstanceHistory {
  const record = described ? withInstance(stored, described) : stored;
  const retirement = record?.retirement ?? logged?.retirement;
  // EC2 gives the latest start, which is not the launch of an instance that has been stopped.
  const launchedAt = Math.min(record?.launchedAt ?? Infinity, logged?.launchedAt ?? Infinity);

  function endOf(): KnownEnd | undefined {
    if (stored?.end || (described && !hasEnded(described))) return stored?.end;
    if (logged?.end) return logged.end.retired ? { ...logged.end, ...retirement, at: logged.end.at } : logged.end;
    if (!described) return undefined;
    return { ...endSeenInEc2({ ...record!, retirement }, described, systemClock.now()), at: described.endedAt };
  }

  return {
    ...record,
    id,
    environment: record?.environment || logged?.environment,
    launchedAt: launchedAt === Infinity ? undefined : launchedAt,
    launchedFor: record?.launchedFor ?? logged?.launchedFor,
    lastSeenAt: logged?.lastSeenAt,
    jobs: record?.jobs.length ? record.jobs : (logged?.jobs ?? []),
    end: endOf(),
  };
}

/** `described` is undefined for an instance that EC2 has forgotten. The logs are searched from `logsSince`, if given. */
export async function readInstanceHistory(
  sources: Sources,
  id: string,
  described: Instance | undefined,
  logsSince?: number,
): Promise<InstanceHistory> {
  const stored = await sources.readLedger((ledger, deadline) => ledger.read('instance', id, deadline));
  const known = historyOf(id, { stored, described });
  if (stored?.end || (described && !hasEnded(described))) return known;

  const { pools, shared } = sources.deployment;
  const possible = pools.filter(({ environment }) => environment === (known.environment ?? environment));
  const handlers = handlersThatLogInstances(possible, shared);
  const lines =
    logsSince === undefined ? [] : await searchLoggedDecisions(sources, handlers, id, known.launchedAt ?? logsSince);
  const logged = lines
    .filter(({ instanceId }) => instanceId === id)
    .reduce<LoggedInstance | undefined>(withDecision, undefined);
  const history = historyOf(id, { stored, logged, described });
  // It did exist, and EC2 has forgotten it.
  return stored || logged ? { ...history, end: history.end ?? { by: 'unknown' } } : history;
}
