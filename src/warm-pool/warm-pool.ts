// Tops the warm pool up: idle runners that are kept ready, so that a job need not wait for a boot.
import * as v from 'valibot';
import { isSameOwner } from '../fleet/owner.js';
import { Launcher, type LaunchServices } from '../launch/launcher.js';
import { LAUNCH_FAILURES } from '../launch/result.js';
import { slotsTaken, type Slots } from '../launch/slots.js';
import { listRunners } from '../observe/runners.js';
import type { Decision, Report, ReportFormat } from '../report/decision.js';
import { UNCUSTOMISED } from '../routing/customisation.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed } from '../runtime/failure.js';
import { WARM_POOL_TIME } from '../runtime/time-budgets.js';
import type { WarmPoolSettings } from '../settings/handlers.js';
import { integer, oneOf } from '../settings/values.js';
import { plan, type SlotDecision } from './plan.js';

const eventSchema = v.object({ poolSize: integer(0, 10_000), type: v.nullish(oneOf('ec2')) });

export interface PoolEvent {
  poolSize: number;
  type?: 'ec2';
}

type OwnedSlot = SlotDecision & { owner: string };

export const WARM_POOL_REPORT: ReportFormat<OwnedSlot, SlotDecision['reason'] | 'launch-undone' | 'pool-paused'> = {
  census: {
    noun: 'pool slot(s)',
    metricPrefix: 'Pool',
    categories: ['ready', 'booting', 'launched', 'would-launch', 'at-maximum', 'failed'],
  },
  describe({ reason, instanceId, error, owner }, applied) {
    const facts = { reason, instanceId, error, details: { owner } };
    if (reason === 'ready' || reason === 'booting' || reason === 'at-maximum') {
      return { ...facts, category: reason, level: 'debug', message: `a pool slot is ${reason}` };
    }
    if (reason !== 'pool-short') {
      return {
        ...facts,
        category: 'failed',
        level: 'warn',
        message: `failed to fill a pool slot: ${LAUNCH_FAILURES[reason]}`,
      };
    }
    const message = `${applied ? `launched ${instanceId}` : 'would launch an instance'}: the pool is short`;
    return { ...facts, category: applied ? 'launched' : 'would-launch', level: 'info', message };
  },
};

const PAUSED: Decision = { reason: 'pool-paused', level: 'info', message: 'an operator has paused the pool' };

export function createWarmPool(
  services: LaunchServices,
  settings: WarmPoolSettings,
): (event: PoolEvent, deadline: Deadline) => Promise<Report<OwnedSlot>> {
  const launcher = new Launcher(services, settings, 'warmPool');
  const { owner } = settings;

  async function observe(deadline: Deadline) {
    const [slots, runners] = await Promise.all([
      launcher.readSlots(undefined, deadline),
      listRunners(services.runners, owner, deadline),
    ]);
    const failure = slots.failure ?? runners.failure;
    if (failure) throw failure;
    const ofOwner = slots.instances.filter((instance) => isSameOwner(instance.owner, owner));
    const fleet = ofOwner.map((instance) => ({ instance, reading: runners.readingFor(instance) }));
    return { slots, fleet, unlisted: slotsTaken(slots, owner, services.clock.now()) - fleet.length };
  }

  async function apply(planned: SlotDecision[], slots: Slots, deadline: Deadline): Promise<SlotDecision[]> {
    const isShort = ({ reason }: SlotDecision) => reason === 'pool-short';
    const orders = planned
      .filter(isShort)
      .map(() => ({ key: `warm:${services.random().toString(36).slice(2)}`, owner, customisation: UNCUSTOMISED }));
    const results = [...(await launcher.launch(orders, slots, deadline)).values()];
    const launches = results.map((result): SlotDecision => ({ reason: 'pool-short', ...result }));
    return [...planned.filter((slot) => !isShort(slot)), ...launches];
  }

  return async (event, deadline) => {
    const parsed = v.safeParse(eventSchema, event);
    if (!parsed.success) {
      const [issue] = parsed.issues;
      return { decisions: [], failure: `invalid pool event: ${v.getDotPath(issue) ?? 'event'}: ${issue.message}` };
    }
    const snapshot = await attempt(observe(WARM_POOL_TIME.observe(deadline)));
    if (failed(snapshot)) return { decisions: [], failure: `could not count the pool: ${snapshot.message}` };
    if (snapshot.slots.pool.pause) return { decisions: [], sideDecisions: [PAUSED] };

    const planned = plan(snapshot, parsed.output.poolSize, settings, services.clock.now());
    const decisions = settings.dryRun ? planned : await apply(planned, snapshot.slots, deadline);
    return {
      decisions: decisions.map((decision) => ({ ...decision, owner: owner.name })),
      sideDecisions: launcher.takeDiscards(),
      failure: failureOf(decisions),
    };
  };
}

/** The run has failed if it should have launched and could launch nothing. Meeting a limit is no failure. */
function failureOf(decisions: SlotDecision[]): string | undefined {
  if (decisions.some(({ reason }) => reason === 'pool-short')) return undefined;
  const failure = decisions.find(
    ({ reason }) =>
      reason in LAUNCH_FAILURES &&
      reason !== 'registration-limited' &&
      reason !== 'token-writes-limited' &&
      reason !== 'at-maximum',
  );
  return (
    failure && `could not launch: ${failure.error ?? LAUNCH_FAILURES[failure.reason as keyof typeof LAUNCH_FAILURES]}`
  );
}
