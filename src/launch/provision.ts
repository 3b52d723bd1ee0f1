// Turns orders of one kind into instances that have their tokens: it acquires them from EC2, and then enrols each.
import type { InstanceGrant } from '../fleet/ports.js';
import { dispatchTags, launchTags, type Creator } from '../fleet/tags.js';
import type { LedgerServices } from '../ledger/ledger.js';
import type { InstanceRecord } from '../ledger/records.js';
import { mapConcurrently } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import type { Failure } from '../runtime/failure.js';
import { LAUNCH_TIME } from '../runtime/time-budgets.js';
import type { LaunchSettings } from '../settings/handlers.js';
import { acquireInstances } from './acquire.js';
import type { LaunchAttempt } from './backoff.js';
import { discard, enrol, type Enrolment } from './enrol.js';
import { allGet, type LaunchFailure, type LaunchKind, type LaunchOrder, type LaunchResults } from './result.js';

export interface Provisioning extends Enrolment {
  services: LedgerServices<'instances' | 'parameters' | 'runners'>;
  createdBy: Creator;
}

export async function provision(
  provisioning: Provisioning,
  kind: LaunchKind,
  orders: LaunchOrder[],
  deadline: Deadline,
): Promise<{ results: LaunchResults; attempt: LaunchAttempt }> {
  const { services, settings, createdBy } = provisioning;
  const { environment } = settings;
  const tags = launchTags({ environment, owner: kind.owner, createdBy, traceId: services.traceId?.() });
  const wanted = { count: orders.length, overrides: kind.customisation.overrides, tags };
  const grant = await acquireInstances(
    services,
    settings,
    { ...wanted, onDemand: kind.onDemand },
    LAUNCH_TIME.acquire(deadline),
  );
  const launchedAt = services.clock.now();
  const ec2Refusal = grant.instanceIds.length < orders.length ? shortfall(grant, settings) : undefined;
  const results: LaunchResults = ec2Refusal ? allGet(orders.slice(grant.instanceIds.length), ec2Refusal) : new Map();

  await mapConcurrently([...grant.instanceIds.entries()], async ([index, id]) => {
    const order = orders[index];
    if (!order) return discard(provisioning, id, deadline);
    const launchedFor = order.job && { repository: order.job.repository, id: order.job.id };
    const record = { id, environment, owner: kind.owner.name, createdBy, launchedFor, launchedAt, jobs: [] };
    const remember = (known?: InstanceRecord) => ({ ...record, ...known });
    const [failure] = await Promise.all([
      enrol(provisioning, id, order.job ? dispatchTags(order.key, order.job) : {}, deadline),
      services.ledger.update('instance', id, remember, deadline),
    ]);
    results.set(order, failure ? enrolmentFailure(provisioning, kind, failure) : { instanceId: id });
  });

  const reasons = [...results.values()].map((result) => ('reason' in result ? result.reason : 'launched'));
  const wasted = reasons.includes('registration-failed') || grant.inDoubt === true;
  return { results, attempt: { kind, launched: reasons.includes('launched'), wasted, ec2Refusal } };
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

/** Either way the order is returned; the reason tells an operator whether to wait or to fix something. */
function shortfall({ errors }: InstanceGrant, settings: LaunchSettings): LaunchFailure {
  const isCapacity = (code: string) =>
    settings.capacityErrors.includes(code) || /Capacity|Exceeded|PriceTooLow/.test(code);
  const distinct = new Map(
    errors.map(({ code, message }) => [code, message.includes(code) ? message : `${code}: ${message}`]),
  );
  return {
    reason: errors.length === 0 || errors.some(({ code }) => isCapacity(code)) ? 'no-capacity' : 'launch-failed',
    error: [...distinct.values()].join('; ') || undefined,
  };
}
