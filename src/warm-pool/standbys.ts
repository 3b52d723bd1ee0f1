// Keeps the standbys: it launches those that are missing, and renews or ends the leases. Scale-down does the removing.
import { preparationOutcome } from '../demand/boots.js';
import { allowanceOf, type Allowance } from '../demand/breaker.js';
import { hasEnded, isUnclaimedStandby, PRESENT_STATES, type Instance } from '../fleet/instance.js';
import { inEnvironment } from '../fleet/tags.js';
import { readBlueprint } from '../launch/blueprint.js';
import { BOOTS_READ, STANDBY_PREPARATION } from '../launch/breakers.js';
import type { Launcher } from '../launch/launcher.js';
import { withInstance } from '../ledger/instance-record.js';
import { idsOf, mapConcurrently } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed } from '../runtime/failure.js';
import { WARM_POOL_TIME } from '../runtime/time-budgets.js';
import type { WarmPoolSettings } from '../settings/handlers.js';
import { writeLeases } from './leases.js';
import { launchStandbys, unlistedLaunches, type StandbyServices } from './standby-launch.js';
import { planStandbys, STANDBY_REASONS, type StandbyDecision } from './standby-plan.js';

/** At most this many times the wanted number may exist. Nothing else would limit them while scale-down removes none. */
const MOST_PER_PLACE = 3;

export async function keepStandbys(
  services: StandbyServices,
  settings: WarmPoolSettings,
  launcher: Launcher,
  wantedSize: number,
  deadline: Deadline,
): Promise<{ decisions: StandbyDecision[]; failure?: string }> {
  const { instances, ledger, clock } = services;
  const { environment } = settings;
  const readBy = WARM_POOL_TIME.observe(deadline);
  const query = { states: PRESENT_STATES, tags: inEnvironment(environment) };
  const [listed, pool, record, blueprint] = await Promise.all([
    attempt(instances.describe(query, readBy)),
    ledger.read('pool', environment, readBy),
    attempt(ledger.read('standbys', environment, readBy)),
    wantedSize > 0 ? attempt(readBlueprint(services, settings, readBy)) : undefined,
  ]);
  if (failed(listed)) return { decisions: [], failure: `could not count the standbys: ${listed.message}` };

  const now = clock.now();
  const standbys = listed.filter(isUnclaimedStandby);
  const unlisted = failed(record) ? [] : unlistedLaunches(record, listed, now);
  const snapshot = { standbys, unlisted, stamp: failed(blueprint) ? undefined : blueprint?.stamp };
  const planned = planStandbys(snapshot, pool?.pause ? 0 : wantedSize, settings, now);
  if (settings.dryRun) return { decisions: planned };

  const toBe = (action: 'keep' | 'release') =>
    standbys.filter(({ id }) =>
      planned.some((one) => one.instanceId === id && STANDBY_REASONS[one.reason][0] === action),
    );
  const present = planned.filter(({ reason }) => reason !== 'standby-short');
  const short = planned.length - present.length;
  const room = MOST_PER_PLACE * wantedSize - standbys.length - unlisted.length;
  const preparing = present.filter(({ reason }) => reason === 'standby-preparing').length;
  const allowance =
    short > 0 ? await readAllowance(services, settings, launcher, { standbys, preparing }, readBy) : undefined;
  const allowed = Math.min(short, allowance?.count ?? Infinity);
  const missing = Math.min(allowed, Math.max(0, room));
  const paused = Array.from({ length: short - allowed }, (): StandbyDecision => ({
    reason: 'standby-launches-paused',
    error: allowance!.error,
  }));
  // A failed read of the table fails the launches: the pause and the latest launches would be unknown, and scale-up
  // could claim no standby anyway.
  const launchFrom = failed(record) ? record : blueprint;
  const [leaseFailure, launches] = await Promise.all([
    writeLeases(services, { kept: toBe('keep'), released: toBe('release') }, WARM_POOL_TIME.leases(deadline)),
    missing > 0 ? launchStandbys(services, settings, launchFrom!, missing, deadline) : [],
    recordStops(services, standbys, deadline),
  ]);
  const failure =
    failureOf([...launches, ...paused]) ??
    (missing < allowed ? 'scale-down has not removed the released standbys, so no more are launched' : undefined) ??
    (failed(blueprint) ? `could not tell which standbys are outdated: ${blueprint.message}` : undefined);
  return {
    decisions: [...present, ...launches, ...paused],
    failure: failure ?? (leaseFailure && `could not write the standbys' leases: ${leaseFailure.message}`),
  };
}

/** Tells the breaker how the latest standbys fared, and returns its limit, if it has one. */
async function readAllowance(
  { ledger, clock }: StandbyServices,
  { bootTimeMs }: WarmPoolSettings,
  { observer, breakers }: Launcher,
  { standbys, preparing }: { standbys: Instance[]; preparing: number },
  deadline: Deadline,
): Promise<Allowance | undefined> {
  const [others, known] = await Promise.all([
    observer.listOthers(deadline),
    breakers.read([STANDBY_PREPARATION], deadline),
  ]);
  const ended = failed(others) ? [] : others.filter((instance) => isUnclaimedStandby(instance) && hasEnded(instance));
  const latest = ended.sort((a, b) => b.launchedAt - a.launchedAt).slice(0, BOOTS_READ);
  const records = await ledger.readMany('instance', idsOf(latest), deadline);
  const now = clock.now();
  const stored = known.get(STANDBY_PREPARATION)!;
  const outcomes = [...standbys, ...latest].flatMap(
    (one) => preparationOutcome(one, records.get(one.id), bootTimeMs, now) ?? [],
  );
  const record = await breakers.add(STANDBY_PREPARATION, 'boots', outcomes, stored, deadline);
  return allowanceOf(record, { launches: 0, boots: preparing }, now);
}

function failureOf(launches: StandbyDecision[]): string | undefined {
  if (launches.length === 0 || launches.some(({ instanceId }) => instanceId)) return undefined;
  return `could not launch a standby: ${launches[0]!.error}`;
}

/** The cost report needs the time of each stop, which EC2 forgets when the standby is started. */
async function recordStops({ ledger, clock }: StandbyServices, standbys: Instance[], deadline: Deadline) {
  const stopped = standbys.filter(({ state }) => state === 'stopped');
  const records = await ledger.readMany('instance', idsOf(stopped), deadline);
  await mapConcurrently(
    stopped.filter(({ id }) => records.get(id)?.standby?.stoppedAt === undefined),
    (instance) => {
      const seen = { ...instance, endedAt: instance.endedAt ?? clock.now() };
      return ledger.update('instance', instance.id, (record) => withInstance(record, seen), deadline);
    },
  );
}
