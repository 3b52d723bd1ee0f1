import type { Owner } from '../fleet/owner.js';
import type { InstanceGrant, Services } from '../fleet/ports.js';
import { APPLICATION, CREATED_BY, TAG, type Tags } from '../fleet/tags.js';
import { SECOND_MS } from '../runtime/clock.js';
import { groupBy, mapConcurrently } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed } from '../runtime/failure.js';
import type { LaunchSettings } from '../settings/handlers.js';
import { acquireInstances } from './acquire.js';
import type { Customisation } from '../routing/customisation.js';
import { discard, enrol } from './enrol.js';
import { RecentLaunches } from './recent-launches.js';
import { registrars } from './registrar.js';
import { TrackRecord } from './track-record.js';
import { UnansweredLaunches } from './unanswered.js';

/** A fleet request, a registration and an undo; each token then takes its turn in the SSM quota. */
const LAUNCH_OVERHEAD_MS = 4 * SECOND_MS;
const TOKEN_SAFETY_FACTOR = 1.25;

export const LAUNCH_FAILURES = {
  'no-capacity': 'EC2 had no capacity, or a quota was reached',
  'launch-failed': 'EC2 refused the launch, or the AMI parameter could not be read',
  'github-unavailable': 'GitHub auth or the runner group failed, so nothing was launched',
  'registration-failed': 'the registration or the token failed, so the launch was undone',
  'launches-paused': 'the last three launches were all wasted, so they are paused or made one at a time',
  'out-of-time': 'the launch could not be finished before the deadline',
} as const;

export type LaunchResult = { instanceId: string } | { reason: keyof typeof LAUNCH_FAILURES; error?: string };

/** Orders of one kind share a fleet request. */
export interface LaunchKind {
  owner: Owner;
  customisation: Customisation;
}

export interface LaunchOrder extends LaunchKind {
  /** Written once the instance has its token. */
  tags: Tags;
}

export type LaunchServices = Services<'instances' | 'parameters' | 'runners'>;

export interface Launcher {
  liveInstances: RecentLaunches['liveInstances'];
  failedLately(kind: LaunchKind): boolean;
  /** Serves the earlier orders first, if it cannot serve all. */
  launch(orders: LaunchOrder[], deadline: Deadline): Promise<Map<LaunchOrder, LaunchResult>>;
}

export function createLauncher(
  services: LaunchServices,
  settings: LaunchSettings,
  role: keyof typeof CREATED_BY,
): Launcher {
  const { clock } = services;
  const recent = new RecentLaunches(services, settings.environment);
  const unanswered = new UnansweredLaunches(services);
  const mayTerminate = role === 'scaleUp';
  const trackRecord = new TrackRecord();
  const registrarFor = registrars(services, settings);
  const groupKey = ({ owner, customisation }: LaunchKind) => JSON.stringify([owner.name, customisation]);

  function affordable(deadline: Deadline): number {
    const tokenMs = (SECOND_MS / settings.ssmWritesPerSecond) * TOKEN_SAFETY_FACTOR;
    return Math.max(0, Math.floor((deadline.remainingMs - LAUNCH_OVERHEAD_MS) / tokenMs));
  }

  function launchTags(owner: Owner): Tags {
    const traceId = services.traceId?.();
    return {
      [TAG.application]: APPLICATION,
      [TAG.environment]: settings.environment,
      [TAG.ownerType]: owner.type,
      [TAG.owner]: owner.name,
      [TAG.createdBy]: CREATED_BY[role],
      ...(traceId && { [TAG.traceId]: traceId }),
    };
  }

  async function launchGroup(
    group: [LaunchOrder, ...LaunchOrder[]],
    deadline: Deadline,
  ): Promise<Map<LaunchOrder, LaunchResult>> {
    const [{ owner, customisation }] = group;
    const key = groupKey(group[0]);
    const allGet = (result: LaunchResult) => new Map(group.map((order) => [order, result]));
    const most = trackRecord.mostToLaunch(key, clock.now());
    if (most === 0) return allGet({ reason: 'launches-paused' });
    if (affordable(deadline) === 0) return allGet({ reason: 'out-of-time' });
    const registrar = await attempt(registrarFor(owner, customisation.labels, deadline.share(1 / 4)));
    if (failed(registrar)) return allGet({ reason: 'github-unavailable', error: registrar.message });

    const results = allGet({ reason: 'out-of-time' });
    for (const order of group.slice(most)) results.set(order, { reason: 'launches-paused' });
    const orders = group.slice(0, Math.min(most, affordable(deadline)));
    if (orders.length === 0) return results;
    const tags = launchTags(owner);
    const wanted = { count: orders.length, overrides: customisation.overrides, tags };
    const grant = await acquireInstances(services, settings, unanswered, wanted, deadline.share(3 / 5));
    const launchedAt = clock.now();
    for (const order of orders.slice(grant.instanceIds.length)) results.set(order, shortfall(grant, settings));

    const enrolment = { services, settings, registrar, mayTerminate };
    await mapConcurrently([...grant.instanceIds.entries()], async ([index, instanceId]) => {
      const order = orders[index];
      if (!order) return discard(enrolment, instanceId, deadline);
      const enrolled = await enrol(enrolment, instanceId, order.tags, deadline);
      if (failed(enrolled)) return void results.set(order, { reason: 'registration-failed', error: enrolled.message });
      recent.remember({ id: instanceId, state: 'pending', launchedAt, tags: { ...tags, ...enrolled } });
      results.set(order, { instanceId });
    });
    const launched = [...results.values()].some((result) => 'instanceId' in result);
    const wasted = grant.instanceIds.length > 0 || grant.inDoubt;
    trackRecord.record(key, launched ? 'launched' : wasted ? 'wasted' : 'refused', clock.now());
    return results;
  }

  return {
    async liveInstances(owner, deadline, tags) {
      // Before the count, so that the slots of instances that will never get a token are free again.
      const clearBy = deadline.share(1 / 2);
      await mapConcurrently(await unanswered.latecomers(clearBy), (id) =>
        discard({ services, mayTerminate }, id, clearBy),
      );
      return recent.liveInstances(owner, deadline, tags);
    },
    failedLately: (kind) => trackRecord.failedLately(groupKey(kind), clock.now()),
    async launch(orders, deadline) {
      const results = new Map<LaunchOrder, LaunchResult>(orders.map((order) => [order, { reason: 'out-of-time' }]));
      const groups = groupBy(orders.slice(0, affordable(deadline)), groupKey);
      await mapConcurrently([...groups.values()], async (group) => {
        for (const [order, result] of await launchGroup(group, deadline)) results.set(order, result);
      });
      return results;
    },
  };
}

/** Either way the order is returned; the reason tells an operator whether to wait or to fix something. */
function shortfall({ errors }: InstanceGrant, settings: LaunchSettings): LaunchResult {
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
