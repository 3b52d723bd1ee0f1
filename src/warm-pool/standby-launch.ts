// Launches standbys, and remembers the new ones until EC2 lists them.
import { createHash } from 'node:crypto';
import type { Instance } from '../fleet/instance.js';
import { leaseEnd } from '../fleet/lease.js';
import { launchTags, leaseTag, standbyTag } from '../fleet/tags.js';
import { acquireInstances, shortfall } from '../launch/acquire.js';
import { CLAIM_AFTER_LAUNCH_MS } from '../launch/slots.js';
import type { LedgerServices } from '../ledger/ledger.js';
import type { InstanceRecord, StandbysRecord } from '../ledger/records.js';
import { decodeCheck } from '../runner-release/stored-release.js';
import { mapConcurrently } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import { failed, type Failure } from '../runtime/failure.js';
import { WARM_POOL_TIME } from '../runtime/time-budgets.js';
import type { WarmPoolSettings } from '../settings/handlers.js';
import type { StandbyDecision } from './standby-plan.js';

export type StandbyServices = LedgerServices<'instances' | 'parameters'>;

/** What a standby would be launched from now. */
interface Source {
  /** It differs whenever a standby would: in its image, template version, release, types or subnets. */
  stamp: string;
  diskGb?: number;
}

export async function readSource(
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

/** The new standbys that EC2 does not list yet. A claimed one was listed once, so if it is missing, it has ended. */
export const unlistedLaunches = (record: StandbysRecord | undefined, listed: Instance[], now: number): string[] =>
  recentLaunches(record, now)
    .map(([id]) => id)
    .filter((id) => !record?.claims?.[id] && !listed.some((instance) => instance.id === id));

/** The tags come with the launch, so whatever happens next, scale-down knows the instances and when to remove them. */
export async function launchStandbys(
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
    ...leaseTag(leaseEnd(clock.now())),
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
