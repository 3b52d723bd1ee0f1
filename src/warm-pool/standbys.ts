// Keeps the standbys: it launches those that are missing, and renews or ends the leases. Scale-down does the removing.
import { isUnclaimedStandby, LIVE_STATES, STOPPED_STATES, type Instance } from '../fleet/instance.js';
import { inEnvironment } from '../fleet/tags.js';
import { withInstance } from '../ledger/instance-record.js';
import { mapConcurrently } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed } from '../runtime/failure.js';
import { WARM_POOL_TIME } from '../runtime/time-budgets.js';
import type { WarmPoolSettings } from '../settings/handlers.js';
import { writeLeases } from './leases.js';
import { launchStandbys, readSource, unlistedLaunches, type StandbyServices } from './standby-launch.js';
import { planStandbys, STANDBY_REASONS, type StandbyDecision } from './standby-plan.js';

/** Standbys count towards no maximum, so this is what limits them while scale-down removes none. */
const MOST_PER_PLACE = 3;

export async function keepStandbys(
  services: StandbyServices,
  settings: WarmPoolSettings,
  wantedSize: number,
  deadline: Deadline,
): Promise<{ decisions: StandbyDecision[]; failure?: string }> {
  const { instances, ledger, clock } = services;
  const { environment } = settings;
  const readBy = WARM_POOL_TIME.observe(deadline);
  const query = { states: [...LIVE_STATES, ...STOPPED_STATES], tags: inEnvironment(environment) };
  const [listed, pool, record, source] = await Promise.all([
    attempt(instances.describe(query, readBy)),
    ledger.read('pool', environment, readBy),
    attempt(ledger.read('standbys', environment, readBy)),
    wantedSize > 0 ? attempt(readSource(services, settings, readBy)) : undefined,
  ]);
  if (failed(listed)) return { decisions: [], failure: `could not count the standbys: ${listed.message}` };

  const now = clock.now();
  const standbys = listed.filter(isUnclaimedStandby);
  const unlisted = failed(record) ? [] : unlistedLaunches(record, listed, now);
  const snapshot = { standbys, unlisted, stamp: failed(source) ? undefined : source?.stamp };
  const planned = planStandbys(snapshot, pool?.pause ? 0 : wantedSize, settings, now);
  if (settings.dryRun) return { decisions: planned };

  const toBe = (action: 'keep' | 'release') =>
    standbys.filter(({ id }) =>
      planned.some((one) => one.instanceId === id && STANDBY_REASONS[one.reason][0] === action),
    );
  const present = planned.filter(({ reason }) => reason !== 'standby-short');
  const short = planned.length - present.length;
  const room = MOST_PER_PLACE * wantedSize - standbys.length - unlisted.length;
  const missing = Math.min(short, Math.max(0, room));
  // Without the table, neither a pause nor the latest launches are known, and scale-up could claim no standby.
  const launchFrom = failed(record) ? record : source;
  const [leaseFailure, launches] = await Promise.all([
    writeLeases(services, { kept: toBe('keep'), released: toBe('release') }, WARM_POOL_TIME.leases(deadline)),
    missing > 0 ? launchStandbys(services, settings, launchFrom!, missing, deadline) : [],
    recordStops(services, standbys, deadline),
  ]);
  const failure =
    failureOf(launches) ??
    (missing < short ? 'scale-down has not removed the released standbys, so no more are launched' : undefined) ??
    (failed(source) ? `could not tell which standbys are outdated: ${source.message}` : undefined);
  return {
    decisions: [...present, ...launches],
    failure: failure ?? (leaseFailure && `could not write the standbys' leases: ${leaseFailure.message}`),
  };
}

function failureOf(launches: StandbyDecision[]): string | undefined {
  if (launches.length === 0 || launches.some(({ instanceId }) => instanceId)) return undefined;
  return `could not launch a standby: ${launches[0]!.error}`;
}

/** The cost report needs the time of each stop, which EC2 forgets when the standby is started. */
async function recordStops({ ledger, clock }: StandbyServices, standbys: Instance[], deadline: Deadline) {
  const stopped = standbys.filter(({ state }) => state === 'stopped');
  const records = await ledger.readMany(
    'instance',
    stopped.map(({ id }) => id),
    deadline,
  );
  await mapConcurrently(
    stopped.filter(({ id }) => records.get(id)?.standby?.stoppedAt === undefined),
    (instance) => {
      const seen = { ...instance, endedAt: instance.endedAt ?? clock.now() };
      return ledger.update('instance', instance.id, (record) => withInstance(record, seen), deadline);
    },
  );
}
