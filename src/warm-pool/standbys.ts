// Keeps the standbys: it launches those that are missing, and renews or ends the leases. Scale-down does the removing.
import { createHash } from 'node:crypto';
import { isUnclaimedStandby, LIVE_STATES, STOPPED_STATES, type Instance } from '../fleet/instance.js';
import { LONGEST_LEASE_MS } from '../fleet/lease.js';
import { inEnvironment, launchTags, leaseTag, standbyTag } from '../fleet/tags.js';
import { acquireInstances } from '../launch/acquire.js';
import { shortfall } from '../launch/provision.js';
import { CLAIM_AFTER_LAUNCH_MS } from '../launch/slots.js';
import { withInstance } from '../ledger/instance-record.js';
import type { LedgerServices } from '../ledger/ledger.js';
import type { InstanceRecord, StandbysRecord } from '../ledger/records.js';
import { decodeCheck } from '../runner-release/stored-release.js';
import { mapConcurrently } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed, type Failure } from '../runtime/failure.js';
import { WARM_POOL_TIME } from '../runtime/time-budgets.js';
import type { WarmPoolSettings } from '../settings/handlers.js';
import { writeLeases } from './leases.js';
import { planStandbys, STANDBY_REASONS, type StandbyDecision } from './standby-plan.js';

type StandbyServices = LedgerServices<'instances' | 'parameters'>;

/** What a standby would be launched from now. */
interface Source {
  stamp: string;
  diskGb?: number;
}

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
  const missing = planned.length - present.length;
  // Without the table, neither a pause nor the latest launches are known, and scale-up could claim no standby.
  const launchFrom = failed(record) ? record : source;
  const [leaseFailure, launches] = await Promise.all([
    writeLeases(services, { kept: toBe('keep'), released: toBe('release') }, WARM_POOL_TIME.leases(deadline)),
    missing > 0 ? launch(services, settings, launchFrom!, missing, deadline) : [],
    recordStops(services, standbys, deadline),
  ]);
  const failure =
    failureOf(launches) ??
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

async function readSource(
  { instances, parameters }: StandbyServices,
  settings: WarmPoolSettings,
  deadline: Deadline,
): Promise<Source> {
  const read = async (name: string | undefined) => (name ? (await parameters.read([name], deadline))[0] : undefined);
  const [template, imageId, release] = await Promise.all([
    instances.describeTemplate(settings.launchTemplate, deadline),
    read(settings.amiParameter),
    read(settings.releaseParameter),
  ]);
  const placement = JSON.stringify([settings.instanceTypes.toSorted(), settings.subnetIds.toSorted()]);
  const parts = [
    imageId ?? template.imageId,
    template.version,
    // Only the version, because the rest of the parameter is rewritten every hour.
    decodeCheck(release)?.version,
    createHash('sha1').update(placement).digest('hex').slice(0, 8),
  ];
  return { stamp: parts.map((part) => part ?? 'none').join('/'), diskGb: template.diskGb };
}

const recentLaunches = (record: StandbysRecord | undefined, now: number) =>
  Object.entries(record?.launched ?? {}).filter(([, at]) => now - at < CLAIM_AFTER_LAUNCH_MS);

/** One that has been claimed is missing from the listing because it has ended. */
const unlistedLaunches = (record: StandbysRecord | undefined, listed: Instance[], now: number): string[] =>
  recentLaunches(record, now)
    .map(([id]) => id)
    .filter((id) => !record?.claims?.[id] && !listed.some((instance) => instance.id === id));

/** The tags come with the launch, so whatever happens next, scale-down knows the instances and when to remove them. */
async function launch(
  services: StandbyServices,
  settings: WarmPoolSettings,
  source: Source | Failure,
  count: number,
  deadline: Deadline,
): Promise<StandbyDecision[]> {
  const failures = (length: number, error: string) =>
    Array.from({ length }, (): StandbyDecision => ({ reason: 'standby-launch-failed', error }));
  if (failed(source)) return failures(count, source.message);

  const { ledger, clock } = services;
  const { environment, owner } = settings;
  const createdBy = 'warmPool' as const;
  const tags = {
    ...launchTags({ environment, owner, createdBy }),
    ...standbyTag(source.stamp),
    ...leaseTag(clock.now() + LONGEST_LEASE_MS),
  };
  // A spot instance that a fleet has launched cannot be stopped.
  const onDemand = { ...settings, capacityType: 'on-demand' } as const;
  const launchBy = WARM_POOL_TIME.launchStandbys(deadline);
  const grant = await acquireInstances(services, onDemand, { count, overrides: {}, tags }, launchBy);
  const ids = grant.instanceIds;

  const launchedAt = clock.now();
  const withLaunches = (record: StandbysRecord | undefined) => ({
    ...record,
    launched: Object.fromEntries([
      ...recentLaunches(record, launchedAt),
      ...ids.map((id) => [id, launchedAt] as const),
    ]),
  });
  if (ids.length > 0) await ledger.update('standbys', environment, withLaunches, deadline);
  await mapConcurrently(ids, (id) => {
    const record = { id, environment, owner: owner.name, createdBy, launchedAt, ...grant.details?.[id], jobs: [] };
    const remember = (known?: InstanceRecord) => ({ ...record, standby: { diskGb: source.diskGb }, ...known });
    return ledger.update('instance', id, remember, deadline);
  });
  return [
    ...ids.map((instanceId): StandbyDecision => ({ reason: 'standby-short', instanceId })),
    ...failures(count - ids.length, shortfall(grant, settings).error ?? 'EC2 had no capacity'),
  ];
}

/** From its stop, only a standby's disk is billed. EC2 forgets that time at the next start. */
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
