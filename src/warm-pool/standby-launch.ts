// Launches standbys, and remembers the new ones until EC2 lists them.
import { UNTIL_LISTED_MS } from '../demand/slots.js';
import type { Instance } from '../fleet/instance.js';
import { leaseEnd } from '../fleet/lease.js';
import { launchTags, leaseTag, standbyTag } from '../fleet/tags.js';
import { acquireInstances, refusalOf } from '../launch/acquire.js';
import type { Blueprint } from '../launch/blueprint.js';
import type { LedgerServices } from '../ledger/ledger.js';
import type { InstanceRecord, StandbysRecord } from '../ledger/records.js';
import { mapConcurrently } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import { failed, type Failure } from '../runtime/failure.js';
import { WARM_POOL_TIME } from '../runtime/time-budgets.js';
import type { WarmPoolSettings } from '../settings/handlers.js';
import type { StandbyDecision } from './standby-plan.js';

export type StandbyServices = LedgerServices<'instances' | 'parameters'>;

const recentLaunches = (record: StandbysRecord | undefined, now: number) =>
  Object.entries(record?.launched ?? {}).filter(([, at]) => now - at < UNTIL_LISTED_MS);

/** The new standbys that EC2 does not list yet. A claimed one was listed once, so if it is missing, it has ended. */
export const unlistedLaunches = (record: StandbysRecord | undefined, listed: Instance[], now: number): string[] =>
  recentLaunches(record, now)
    .map(([id]) => id)
    .filter((id) => !record?.claims?.[id] && !listed.some((instance) => instance.id === id));

/** The tags come with the launch, so whatever happens next, scale-down knows the instances and when to remove them. */
export async function launchStandbys(
  services: StandbyServices,
  settings: WarmPoolSettings,
  blueprint: Blueprint | Failure,
  count: number,
  deadline: Deadline,
): Promise<StandbyDecision[]> {
  const failures = (length: number, error: string) =>
    Array.from({ length }, (): StandbyDecision => ({ reason: 'standby-launch-failed', error }));
  if (failed(blueprint)) return failures(count, blueprint.message);

  const { ledger, clock } = services;
  const { environment, owner } = settings;
  const createdBy = 'warmPool' as const;
  const tags = {
    ...launchTags({ environment, owner, createdBy }),
    ...standbyTag(blueprint.stamp),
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
    const remember = (known?: InstanceRecord) => ({ ...record, standby: { diskGb: blueprint.diskGb }, ...known });
    return ledger.update('instance', id, remember, deadline);
  });
  return [
    ...ids.map((instanceId): StandbyDecision => ({ reason: 'standby-short', instanceId })),
    ...failures(count - ids.length, refusalOf(grant, settings).error ?? 'EC2 had no capacity'),
  ];
}
