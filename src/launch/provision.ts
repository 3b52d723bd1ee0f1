// Turns orders of one kind into instances that have their tokens: it starts standbys, acquires the rest from EC2, and
// enrols each.
import type { Instance } from '../fleet/instance.js';
import { leaseEnd } from '../fleet/lease.js';
import { dispatchTags, drainTag, labelSetTag, launchTags, leaseTag, type Creator } from '../fleet/tags.js';
import { withInstance } from '../ledger/instance-record.js';
import type { LedgerServices } from '../ledger/ledger.js';
import type { InstanceRecord } from '../ledger/records.js';
import { mapConcurrently } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import type { Failure } from '../runtime/failure.js';
import { LAUNCH_TIME } from '../runtime/time-budgets.js';
import { refusalOf } from './acquire.js';
import { discard, enrol, NO_TOKEN, type Enrolment } from './enrol.js';
import { acquireFromImages, imageUseFor } from './images.js';
import { labelSetOfKind, type LaunchFailure, type LaunchKind, type LaunchOrder, type LaunchResults } from './result.js';
import { startStandbys } from './standby.js';

export interface Provisioning extends Enrolment {
  services: LedgerServices<'instances' | 'parameters' | 'runners'>;
  createdBy: Creator;
}

export interface Provided {
  results: LaunchResults;
  /** EC2 did not answer, so there may be instances that no result names. */
  inDoubt?: boolean;
}

/** The earliest orders get the `standbys`, as far as those can be started. */
export async function provision(
  provisioning: Provisioning,
  kind: LaunchKind,
  orders: LaunchOrder[],
  standbys: Instance[],
  deadline: Deadline,
): Promise<Provided> {
  const { services, settings, createdBy } = provisioning;
  const { environment } = settings;
  const owner = kind.owner.name;
  const results: LaunchResults = new Map();
  const classTag = labelSetTag(labelSetOfKind(kind));

  async function serve(order: LaunchOrder, id: string, recordOf: (known?: InstanceRecord) => InstanceRecord) {
    const launchedFor = order.job && { repository: order.job.repository, id: order.job.id };
    const [failure] = await Promise.all([
      enrol(
        provisioning,
        id,
        order.dispatchKey ? Object.assign(dispatchTags(order.dispatchKey, order.job), classTag) : {},
        deadline,
      ),
      services.ledger.update(
        'instance',
        id,
        (known) => Object.assign({}, recordOf(known), { owner, launchedFor }),
        deadline,
      ),
    ]);
    results.set(order, failure ? enrolmentFailure(provisioning, kind, failure) : { instanceId: id });
  }

  async function launchFor(rest: LaunchOrder[]) {
    if (rest.length === 0) return false;
    const tags = launchTags({ environment, owner: kind.owner, createdBy, traceId: services.traceId?.() });
    Object.assign(tags, classTag);
    if (createdBy === 'warmPool') Object.assign(tags, leaseTag(leaseEnd(services.clock.now())));
    if (kind.bootTestLabel) Object.assign(tags, drainTag(services.clock.now()));
    const wanted = { count: rest.length, overrides: kind.customisation.overrides, tags, onDemand: kind.onDemand };
    const grant = await acquireFromImages(services, settings, wanted, imageUseFor(kind), LAUNCH_TIME.acquire(deadline));
    const launchedAt = services.clock.now();
    for (const order of rest.slice(grant.instanceIds.length)) results.set(order, refusalOf(grant, settings));

    await mapConcurrently([...grant.instanceIds.entries()], async ([index, id]) => {
      const order = rest[index];
      const record = { id, environment, createdBy, launchedAt, ...grant.details?.[id], jobs: [] };
      await (order
        ? serve(order, id, (known) => ({ ...record, ...known }))
        : discard(provisioning, id, NO_TOKEN, deadline));
    });
    return grant.inDoubt;
  }

  const wanted = { owner: kind.owner, count: orders.length };
  const { started, abandoned } = await startStandbys(provisioning, standbys, wanted, deadline);
  const startedAt = services.clock.now();
  const unserved = orders.slice(started.length);
  for (const order of unserved.splice(0, abandoned?.count ?? 0))
    results.set(order, { reason: 'registration-failed', error: abandoned!.failure.message });
  const [inDoubt] = await Promise.all([
    launchFor(unserved),
    mapConcurrently([...started.entries()], ([index, standby]) =>
      serve(orders[index]!, standby.id, (known) => {
        const record = withInstance(known, standby);
        return { ...record, standby: { ...record.standby, startedAt } };
      }),
    ),
  ]);
  return { results, inDoubt };
}

/** GitHub says how long its limit lasts, so that needs no pause of our own on top. */
function enrolmentFailure(
  { services }: Provisioning,
  { owner }: LaunchKind,
  { kind, message }: Failure,
): LaunchFailure {
  const limited = (kind === 'rate-limited' || kind === 'deadline') && services.runners.jitWaitMs(owner) > 0;
  return { reason: limited ? 'registration-limited' : 'registration-failed', error: message };
}
